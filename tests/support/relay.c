/* A network link with a round-trip time and a rate, for kernels that have no netem. The relay makes
 * a tun device in its own network namespace and a second in another namespace, and copies packets
 * between the two. The tests and scripts/compare use it.
 *
 * The relay prints a line once both devices exist, and then runs until it is killed. The caller
 * gives the devices their addresses and sets them up. */
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define USAGE                                                                                      \
	"usage: relay DEVICE REMOTE_NAMESPACE ROUND_TRIP_US BITS_PER_SECOND\n"                     \
	"REMOTE_NAMESPACE is a path such as /proc/PID/ns/net. A rate of 0 means no limit."

#define NS_PER_S UINT64_C(1000000000)
#define NEVER UINT64_MAX

enum {
	MIN_MTU = 1500,
	MAX_MTU = 65000,
	/* Large packets cost less CPU, but a packet delays the next by its transmission time. So
	 * the MTU is what the link carries in this time. */
	PACKET_TIME_US = 250,
	/* While a direction holds this many packets, the relay does not read its device. */
	QUEUE_PACKETS = 8192,
	/* Further packets wait in the device, which drops what exceeds this. */
	DEVICE_QUEUE_PACKETS = 32767,
	/* The packets read from one device before the relay delivers those that are due. */
	READ_BATCH = 16,
};

struct link {
	uint64_t delay_ns; /* One way. */
	uint64_t bits_per_second;
	size_t mtu;
};

struct packet {
	uint64_t due_ns;
	uint8_t *data;
	size_t len;
};

struct direction {
	int from_fd;
	int to_fd;
	uint64_t busy_until_ns; /* When the link has transmitted every queued packet. */

	struct packet queue[QUEUE_PACKETS];
	size_t head;
	size_t count;
	/* From index `count` on, a stack of free buffers. The top is the likeliest to be cached. */
	uint8_t *buffers[QUEUE_PACKETS];
};

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * NS_PER_S + (uint64_t)now.tv_nsec;
}

static uint64_t parse_number(const char *text)
{
	char *end;
	long long number = strtoll(text, &end, 10);

	if (end == text || *end || number < 0)
		errx(EXIT_FAILURE, "'%s' is not a whole number\n" USAGE, text);
	return (uint64_t)number;
}

static size_t mtu_for(uint64_t bits_per_second)
{
	uint64_t bytes = bits_per_second / 8 / (1000000 / PACKET_TIME_US);

	return bits_per_second ? MIN(MAX(bytes, MIN_MTU), MAX_MTU) : MAX_MTU;
}

/* Makes a tun device in the current network namespace. */
static int device_open(const char *name, size_t mtu)
{
	struct ifreq request = {.ifr_flags = IFF_TUN | IFF_NO_PI};
	int fd = open("/dev/net/tun", O_RDWR | O_NONBLOCK | O_CLOEXEC);
	int control = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (fd < 0 || control < 0 || ioctl(fd, TUNSETIFF, &request) < 0)
		err(EXIT_FAILURE, "cannot make the tun device %s", name);
	request.ifr_mtu = (int)mtu;
	if (ioctl(control, SIOCSIFMTU, &request) < 0)
		err(EXIT_FAILURE, "cannot set the MTU of %s", name);
	request.ifr_qlen = DEVICE_QUEUE_PACKETS;
	if (ioctl(control, SIOCSIFTXQLEN, &request) < 0)
		err(EXIT_FAILURE, "cannot set the queue length of %s", name);
	close(control);
	return fd;
}

static void enter_namespace(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || setns(fd, CLONE_NEWNET) < 0)
		err(EXIT_FAILURE, "cannot enter the network namespace %s", path);
	close(fd);
}

static void direction_init(struct direction *direction, int from_fd, int to_fd, size_t mtu)
{
	uint8_t *memory = mmap(NULL, QUEUE_PACKETS * mtu, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (memory == MAP_FAILED)
		err(EXIT_FAILURE, "cannot map the packet buffers");
	direction->from_fd = from_fd;
	direction->to_fd = to_fd;
	for (size_t i = 0; i < QUEUE_PACKETS; i++)
		direction->buffers[i] = memory + i * mtu;
}

static void receive_packets(struct direction *direction, const struct link *link)
{
	for (int i = 0; i < READ_BATCH && direction->count < QUEUE_PACKETS; i++) {
		uint8_t *data = direction->buffers[direction->count];
		ssize_t len = read(direction->from_fd, data, link->mtu);

		if (len < 0 && errno == EAGAIN)
			return;
		if (len < 0)
			err(EXIT_FAILURE, "cannot read from a tun device");

		uint64_t sent_ns = now_ns();
		if (link->bits_per_second)
			sent_ns = MAX(sent_ns, direction->busy_until_ns) +
				  (uint64_t)len * 8 * NS_PER_S / link->bits_per_second;
		direction->busy_until_ns = sent_ns;
		direction->queue[(direction->head + direction->count++) % QUEUE_PACKETS] =
			(struct packet){sent_ns + link->delay_ns, data, (size_t)len};
	}
}

static uint64_t next_due_ns(const struct direction *direction)
{
	return direction->count ? direction->queue[direction->head].due_ns : NEVER;
}

static void deliver_due_packets(struct direction *direction)
{
	for (uint64_t now = now_ns(); next_due_ns(direction) <= now;) {
		const struct packet *packet = &direction->queue[direction->head];

		/* EIO means that the device is down. The packet is then lost. */
		if (write(direction->to_fd, packet->data, packet->len) < 0 && errno != EIO)
			err(EXIT_FAILURE, "cannot write to a tun device");
		direction->buffers[--direction->count] = packet->data;
		direction->head = (direction->head + 1) % QUEUE_PACKETS;
	}
}

/* Sleeps until a packet arrives or is due. */
static void await_work(const struct direction directions[2])
{
	uint64_t due_ns = MIN(next_due_ns(&directions[0]), next_due_ns(&directions[1]));
	uint64_t now = now_ns();
	struct pollfd fds[2];

	if (due_ns <= now)
		return;
	struct timespec timeout = {(time_t)((due_ns - now) / NS_PER_S),
				   (long)((due_ns - now) % NS_PER_S)};
	for (size_t i = 0; i < 2; i++)
		fds[i] = (struct pollfd){
			.fd = directions[i].from_fd,
			.events = directions[i].count < QUEUE_PACKETS ? POLLIN : 0,
		};
	ppoll(fds, 2, due_ns == NEVER ? NULL : &timeout, NULL);
}

int main(int argc, char **argv)
{
	static struct direction directions[2];
	struct link link;

	if (argc != 5)
		errx(EXIT_FAILURE, USAGE);
	link.delay_ns = parse_number(argv[3]) * 1000 / 2;
	link.bits_per_second = parse_number(argv[4]);
	link.mtu = mtu_for(link.bits_per_second);

	int local_fd = device_open(argv[1], link.mtu);
	enter_namespace(argv[2]);
	int remote_fd = device_open(argv[1], link.mtu);
	direction_init(&directions[0], local_fd, remote_fd, link.mtu);
	direction_init(&directions[1], remote_fd, local_fd, link.mtu);
	/* The default slack would add up to 50 us to each delay. */
	prctl(PR_SET_TIMERSLACK, 1000);
	printf("relaying with an MTU of %zu\n", link.mtu);
	fflush(stdout);

	for (;;) {
		await_work(directions);
		for (size_t i = 0; i < 2; i++) {
			receive_packets(&directions[i], &link);
			deliver_due_packets(&directions[i]);
		}
	}
}
