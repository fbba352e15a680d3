/* fabrt ping, against a listener that knows nothing of it. */
#include "json.h"

#include <criterion/criterion.h>

#include <arpa/inet.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static struct program server;
static struct program ping;

static int start_server(const char *settings)
{
	program_start(&server, "TOOL bench --listen 127.0.0.1:0 -o '%s'", settings);
	return program_port(&server);
}

static double number(const char *name)
{
	return strtod(assert_field(&ping, "%s=", name), NULL);
}

/* Valgrind holds signals back during a system call that it does not expect to block. */
Test(ping, reaches_a_server_under_valgrind_that_a_signal_then_stops)
{
	program_start(&server, "valgrind -q --tool=none %s bench --listen 127.0.0.1:0 -o spin_us=0",
		      getenv("PROGRAM_TOOL"));
	program_run(&ping, "TOOL ping 127.0.0.1:%d -n 1", program_port(&server));
	assert_succeeded(&ping);
	usleep(300000); /* for the server to fall asleep */
	program_stop(&server, SIGTERM);
}

Test(ping, is_listed_and_has_help)
{
	program_run(&ping, "TOOL --help");
	assert_printed(&ping, "  ping");
	program_run(&ping, "TOOL ping --help");
	assert_succeeded(&ping);
	assert_printed(&ping, "Usage: fabrt ping HOST:PORT");
}

Test(ping, refuses_bad_arguments)
{
	static const char *const cases[][2] = {
		{"-q", "needs the HOST:PORT"},
		{"127.0.0.1", "127.0.0.1"},
		{"127.0.0.1:0", "a port above 0"},
		{"127.0.0.1:1 127.0.0.1:2", "give one HOST:PORT"},
		{"-n 0", "--count"},
		{"-i soon", "--interval"},
		{"-t 0", "--timeout"},
		{"--flood", "fabrt ping --help"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		program_run(&ping, "TOOL ping %s", cases[i][0]);
		assert_failed(&ping, 2, cases[i][1]);
	}
}

Test(ping, shows_that_auto_takes_the_local_rail_if_both_sides_allow_it)
{
	unsetenv("FABRT_PROVIDER");
	int port = start_server("");

	program_run(&ping, "TOOL ping 127.0.0.1:%d -c 1 --json", port);
	flatten_output(&ping);
	assert_field(&ping, "provider=\"local\"");
	program_run(&ping, "TOOL ping 127.0.0.1:%d -c 1 --json -o provider=tcp", port);
	flatten_output(&ping);
	assert_field(&ping, "provider=\"tcp\"");
}

Test(ping, says_why_libfabric_is_not_used)
{
	unsetenv("FABRT_PROVIDER");
	int port = start_server("provider=socket");

	program_run(&ping, "TOOL ping 127.0.0.1:%d -c 1", port);
	assert_printed(&ping, "on socket (msg)");
	assert_printed(&ping, "tcp: the listener lacks it");
	program_run(&ping, "TOOL ping 127.0.0.1:%d -c 1 --json", port);
	flatten_output(&ping);
	cr_assert(strstr(assert_field(&ping, "fallback="), "tcp: the listener lacks it"));
}

Test(ping, shows_the_provider_the_rails_and_each_answer)
{
	program_run(&ping, "TOOL ping 127.0.0.1:%d -c 3 -i 1ms -o rails=2",
		    start_server("rails=3"));
	assert_succeeded(&ping);
	assert_printed(&ping, "on tcp (msg), with 2 rails here and 3 there\nanswer 1: ");
	assert_printed(&ping, "\nanswer 3: ");
	assert_printed(&ping, "\n3 answers: min ");
	program_stop(&server, SIGTERM);
}

Test(ping, gives_its_times_as_json)
{
	program_run(&ping, "TOOL ping --json -n 50 -i 0 -o secret=both 127.0.0.1:%d",
		    start_server("secret=both"));
	assert_succeeded(&ping);
	flatten_output(&ping);
	assert_field(&ping, "ok=true");
	assert_field(&ping, "answers=50\n");
	cr_assert(0 < number("min_us") && number("min_us") <= number("p50_us") &&
			  number("p50_us") <= number("p99_us") &&
			  number("p99_us") <= number("max_us"),
		  "%s", ping.out);
	program_stop(&server, SIGTERM);
}

Test(ping, works_on_each_profile)
{
	static const char *const profiles[] = {"efa", "efa-direct", "verbs", "cxi", "plain"};

	for (size_t i = 0; i < COUNT_OF(profiles); i++) {
		setenv("STRICT_PROFILE", profiles[i], 1);
		setenv("FABRT_PROVIDER", profiles[i], 1);
		program_run(&ping, "TOOL ping --json -i 0 127.0.0.1:%d", start_server(""));
		assert_succeeded(&ping);
		flatten_output(&ping);
		assert_field(&ping, "provider=\"%s\"", profiles[i]);
		assert_field(&ping, "rails_there=2\n");
		program_stop(&server, SIGTERM);
	}
}

Test(ping, sums_up_when_it_is_interrupted)
{
	program_start(&ping, "TOOL ping -i 3600 127.0.0.1:%d", start_server(""));
	while (!strstr(ping.out, "answer 1: ")) {
		usleep(1000);
		program_await_line(&ping); /* fails if the server has ended */
	}
	cr_assert_eq(kill(ping.pid, SIGINT), 0);
	program_wait(&ping);
	assert_succeeded(&ping);
	assert_printed(&ping, "1 answer: min ");
	program_stop(&server, SIGTERM);
}

Test(ping, advises_when_nobody_listens)
{
	program_run(&ping, "TOOL ping --json 127.0.0.1:%d", refusing_port());
	assert_failed(&ping, 1, "start the server");
	flatten_output(&ping);
	assert_field(&ping, "ok=false");
	assert_field(&ping, "status=\"ECONNREFUSED\"");
	assert_field(&ping, "advice=\"start the server");
	assert_field(&ping, "answers=0");
}

Test(ping, advises_when_the_settings_differ)
{
	int port = start_server("secret=there");

	program_run(&ping, "TOOL ping 127.0.0.1:%d", port);
	assert_failed(&ping, 1, "FABRT_SECRET_FILE");
	setenv("STRICT_PROFILE", "verbs", 1);
	setenv("FABRT_PROVIDER", "verbs", 1);
	program_run(&ping, "TOOL ping 127.0.0.1:%d -o secret=there", port);
	assert_failed(&ping, 1, "run 'fabrt info' on both hosts");
	program_run(&ping, "TOOL ping 127.0.0.1:%d -o colour=red", port);
	assert_failed(&ping, 1, "unknown setting 'colour'; there are: provider");
	program_stop(&server, SIGTERM);
}

Test(ping, advises_when_the_listener_never_speaks)
{
	struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

	cr_assert(bind(fd, (struct sockaddr *)&address, sizeof address) == 0 && listen(fd, 1) == 0);
	cr_assert_eq(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}), 0);
	program_run(&ping, "TOOL ping -t 50ms 127.0.0.1:%d", ntohs(address.sin_port));
	assert_failed(&ping, 1, "firewall");

	program_run(&server, "TOOL bench --listen 127.0.0.1:%d", ntohs(address.sin_port));
	assert_failed(&server, 1, "choose another port");
	close(fd);
}

Test(ping, fails_when_the_server_dies)
{
	program_start(&ping, "TOOL ping -q -n 1M -i 1ms 127.0.0.1:%d", start_server(""));
	program_await_line(&ping);
	cr_assert_eq(kill(server.pid, SIGKILL), 0);
	program_wait(&server);
	program_wait(&ping);
	assert_failed(&ping, 1, "closed the connection, or died");
}
