/* Measures the throughput of one TCP connection with the kernel's default buffers. scripts/compare
 * compares fabrt with this figure on links that have a round-trip time.
 *
 * The timing is that of `fabrt bench`: the timed part starts with nothing in flight, and ends when
 * the server has confirmed the last byte. */
#include "harness.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static const char usage[] = "usage: plain-tcp listen IPV4_ADDRESS\n"
			    "       plain-tcp connect IPV4_ADDRESS PORT WARMUP_MS DURATION_MS";

/* The client sends nothing but blocks. */
static struct {
	uint8_t wants_confirmation;
	uint8_t filler[(256 << 10) - 1];
} block;

static int check(int rc, const char *action)
{
	if (rc < 0)
		die("cannot %s: %s", action, strerror(errno));
	return rc;
}

static struct sockaddr_in address_of(const char *host, uint16_t port)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons(port)};

	if (inet_pton(AF_INET, host, &address.sin_addr) != 1)
		die("'%s' is not an IPv4 address", host);
	return address;
}

static int open_socket(void)
{
	int fd = check(socket(AF_INET, SOCK_STREAM, 0), "make a socket");

	check(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "set TCP_NODELAY");
	return fd;
}

static void send_all(int fd, const void *data, size_t len)
{
	if (send(fd, data, len, MSG_NOSIGNAL) != (ssize_t)len)
		die("cannot send: %s", strerror(errno));
}

/* Serves one client. A confirmation is the number of blocks since the previous confirmation. */
static void serve(struct sockaddr_in address)
{
	socklen_t len = sizeof address;
	int listener = open_socket();
	uint64_t blocks = 0;

	check(bind(listener, (struct sockaddr *)&address, len), "bind");
	check(listen(listener, 1), "listen");
	check(getsockname(listener, (struct sockaddr *)&address, &len), "find the port");
	printf("listening on port %d\n", ntohs(address.sin_port));
	fflush(stdout);

	int fd = check(accept(listener, NULL, NULL), "accept");
	while (recv(fd, &block, sizeof block, MSG_WAITALL) == sizeof block) {
		blocks++;
		if (block.wants_confirmation) {
			send_all(fd, &blocks, sizeof blocks);
			blocks = 0;
		}
	}
	close(fd);
	close(listener);
}

/* Returns bytes per second. */
static double time_stream(int fd, uint64_t duration_ms)
{
	uint64_t started = now_ns();
	uint64_t sent = 0;
	uint64_t confirmed = 0;

	do {
		block.wants_confirmation = now_ns() - started >= duration_ms * NS_PER_MS;
		send_all(fd, &block, sizeof block);
		sent++;
	} while (!block.wants_confirmation);
	if (recv(fd, &confirmed, sizeof confirmed, MSG_WAITALL) < 0 || confirmed != sent)
		die("the server did not confirm every block");
	return per_second(sent * sizeof block, now_ns() - started);
}

static void measure(struct sockaddr_in address, uint64_t warmup_ms, uint64_t duration_ms)
{
	int fd = open_socket();

	check(connect(fd, (struct sockaddr *)&address, sizeof address), "connect");
	time_stream(fd, warmup_ms);
	printf("{\"mb_per_second\":%.3f}\n", time_stream(fd, duration_ms) / 1e6);
	close(fd);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "listen"))
		serve(address_of(argv[2], 0));
	else if (argc == 6 && !strcmp(argv[1], "connect"))
		measure(address_of(argv[2], (uint16_t)parse_number(argv[3])), parse_number(argv[4]),
			parse_number(argv[5]));
	else
		die("%s", usage);
	return 0;
}
