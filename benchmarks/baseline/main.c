/* What libfabric's tcp provider does with nothing on top: the mark that fabrt is held to. */
#include "../harness.h"
#include "connection.h"

#include <stdio.h>
#include <string.h>

enum {
	GOODBYE = 0,
	ROUND_TRIPS_PER_CLOCK_READ = 64,
	WRITE_BYTES = 1 << 20,
	WRITES_IN_FLIGHT = 64,
	MEMORY_BYTES = WRITE_BYTES * WRITES_IN_FLIGHT,
};

static const char usage[] = "usage: baseline round-trips|writes MILLISECONDS\n"
			    "       baseline version";

static uint64_t exchange(struct connection *connection, uint64_t word)
{
	connection_expect_word(connection);
	connection_send_word(connection, word);
	return connection_await_word(connection);
}

static void serve_round_trips(const void *arg)
{
	struct connection connection;

	(void)arg;
	connection_accept(&connection);
	connection_expect_word(&connection);
	for (uint64_t word = connection_await_word(&connection); word != GOODBYE;)
		word = exchange(&connection, word);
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
	struct server_process server = server_start(serve_round_trips, NULL, false);
	struct connection connection;

	connection_dial(&connection, server.port);
	time_round_trips(&connection, duration_ns / WARMUP_DIVISOR);
	double rate = time_round_trips(&connection, duration_ns);
	connection_send_word(&connection, GOODBYE);
	server_await_exit(server);
	return rate;
}

static void serve_writes(const void *arg)
{
	uint64_t *memory = allocate(1, MEMORY_BYTES);
	struct connection connection;

	(void)arg;
	connection_accept(&connection);
	connection_expose(&connection, memory, MEMORY_BYTES);
	exchange(&connection, MEMORY_BYTES);
	for (size_t i = 0; i < MEMORY_BYTES / sizeof *memory; i++)
		if (memory[i] != i)
			die("the writes left wrong data");
}

static double time_writes(struct connection *connection, char *memory, uint64_t duration_ns)
{
	uint64_t started = now_ns();
	uint64_t count = 0;

	while (count < WRITES_IN_FLIGHT || now_ns() - started < duration_ns) {
		size_t offset = count++ % WRITES_IN_FLIGHT * WRITE_BYTES;

		connection_write(connection, memory + offset, WRITE_BYTES, offset);
		connection_drain_to(connection, WRITES_IN_FLIGHT - 1);
	}
	connection_drain_to(connection, 0);
	return per_second(count, now_ns() - started);
}

static double measure_writes(uint64_t duration_ns)
{
	struct server_process server = server_start(serve_writes, NULL, false);
	uint64_t *memory = allocate(1, MEMORY_BYTES);
	struct connection connection;

	connection_dial(&connection, server.port);
	for (size_t i = 0; i < MEMORY_BYTES / sizeof *memory; i++)
		memory[i] = i;
	/* The server speaks once its memory is exposed. */
	connection_expect_word(&connection);
	connection_await_word(&connection);

	time_writes(&connection, (char *)memory, duration_ns / WARMUP_DIVISOR);
	double rate = time_writes(&connection, (char *)memory, duration_ns);
	connection_send_word(&connection, GOODBYE);
	server_await_exit(server);
	return rate;
}

static void report(double (*measure)(uint64_t duration_ns), const char *milliseconds)
{
	printf("{\"ops_per_second\":%.3f}\n", measure(parse_number(milliseconds) * NS_PER_MS));
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "version"))
		printf("%u.%u\n", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
	else if (argc == 3 && !strcmp(argv[1], "round-trips"))
		report(measure_round_trips, argv[2]);
	else if (argc == 3 && !strcmp(argv[1], "writes"))
		report(measure_writes, argv[2]);
	else
		die("%s", usage);
	return 0;
}
