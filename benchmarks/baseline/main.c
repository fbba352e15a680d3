/* Measures libfabric's tcp and shm providers directly. scripts/compare compares fabrt with these
 * figures. */
#include "connection.h"
#include "harness.h"

#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

enum {
	LAST_WORD = 0,
	ROUND_TRIPS_PER_CLOCK_READ = 64,
	WRITE_BYTES = 1 << 20,
	WRITES_IN_FLIGHT = 64,
	MEMORY_BYTES = WRITE_BYTES * WRITES_IN_FLIGHT,
};

static const char usage[] = "usage: baseline tcp|shm round-trips|writes MILLISECONDS\n"
			    "       baseline version";

static bool is_on_shm;
static int sockets[2];

static void open_server_end(struct connection *connection)
{
	if (!is_on_shm) {
		connection_accept(connection);
		return;
	}
	server_announce(0);
	connection_exchange_names(connection, sockets[0]);
}

static struct server_process open_both_ends(void (*serve)(void), struct connection *connection)
{
	if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, sockets) < 0)
		die("cannot make a pair of sockets");
	struct server_process server = server_start(serve);

	if (is_on_shm)
		connection_exchange_names(connection, sockets[1]);
	else
		connection_dial(connection, server.port);
	return server;
}

static void close_both_ends(struct server_process server, struct connection *connection)
{
	connection_send_word(connection, LAST_WORD);
	server_await_exit(server);
	connection_close(connection);
}

static uint64_t exchange(struct connection *connection, uint64_t word)
{
	connection_expect_word(connection);
	connection_send_word(connection, word);
	return connection_await_word(connection);
}

static void serve_round_trips(void)
{
	struct connection connection;

	open_server_end(&connection);
	connection_expect_word(&connection);
	for (uint64_t word = connection_await_word(&connection); word != LAST_WORD;)
		word = exchange(&connection, word);
	connection_close(&connection);
}

static double time_round_trips(struct connection *connection, uint64_t duration_ns)
{
	uint64_t started = now_ns();
	uint64_t count = 0;

	do {
		count++;
		if (exchange(connection, count) != count)
			die("a reply was wrong");
	} while (count % ROUND_TRIPS_PER_CLOCK_READ || now_ns() - started < duration_ns);
	return per_second(count, now_ns() - started);
}

static double measure_round_trips(uint64_t duration_ns)
{
	struct connection connection;
	struct server_process server = open_both_ends(serve_round_trips, &connection);

	time_round_trips(&connection, duration_ns / WARMUP_DIVISOR);
	double rate = time_round_trips(&connection, duration_ns);
	close_both_ends(server, &connection);
	return rate;
}

static void serve_writes(void)
{
	uint64_t *memory = allocate(1, MEMORY_BYTES);
	struct connection connection;

	open_server_end(&connection);
	exchange(&connection, connection_register(&connection, memory, MEMORY_BYTES));
	connection_close(&connection);
	for (size_t i = 0; i < MEMORY_BYTES / sizeof *memory; i++)
		if (memory[i] != i)
			die("the writes left wrong data");
}

static double time_writes(struct connection *connection, char *memory, uint64_t address,
			  uint64_t duration_ns)
{
	uint64_t started = now_ns();
	uint64_t count = 0;

	while (count < WRITES_IN_FLIGHT || now_ns() - started < duration_ns) {
		size_t offset = count++ % WRITES_IN_FLIGHT * WRITE_BYTES;

		connection_write(connection, memory + offset, WRITE_BYTES, address + offset);
		connection_drain_to(connection, WRITES_IN_FLIGHT - 1);
	}
	connection_drain_to(connection, 0);
	return per_second(count, now_ns() - started);
}

static double measure_writes(uint64_t duration_ns)
{
	struct connection connection;
	struct server_process server = open_both_ends(serve_writes, &connection);
	uint64_t *memory = allocate(1, MEMORY_BYTES);

	for (size_t i = 0; i < MEMORY_BYTES / sizeof *memory; i++)
		memory[i] = i;
	/* The server sends the address once it has registered its memory. */
	connection_expect_word(&connection);
	uint64_t address = connection_await_word(&connection);

	time_writes(&connection, (char *)memory, address, duration_ns / WARMUP_DIVISOR);
	double rate = time_writes(&connection, (char *)memory, address, duration_ns);
	close_both_ends(server, &connection);
	return rate;
}

static void report(double (*measure)(uint64_t duration_ns), const char *milliseconds)
{
	printf("{\"ops_per_second\":%.3f}\n", measure(parse_number(milliseconds) * NS_PER_MS));
}

int main(int argc, char **argv)
{
	is_on_shm = argc == 4 && !strcmp(argv[1], "shm");
	bool has_provider = is_on_shm || (argc == 4 && !strcmp(argv[1], "tcp"));

	if (argc == 2 && !strcmp(argv[1], "version"))
		printf("%u.%u\n", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
	else if (has_provider && !strcmp(argv[2], "round-trips"))
		report(measure_round_trips, argv[3]);
	else if (has_provider && !strcmp(argv[2], "writes"))
		report(measure_writes, argv[3]);
	else
		die("%s", usage);
	return 0;
}
