/* Both sides prove the secret, and neither shows it. */
#include <linux/if_ether.h>
#include <netinet/in.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "harness.h"

#define SECRET "correct-horse-battery-staple"

struct recording {
	uint8_t bytes[MIB];
	size_t len;
};

/* Checks every stretch of 8 bytes, so that part of the secret counts too. */
static void assert_no_secret(const void *data, size_t len)
{
	for (const char *part = SECRET; strlen(part) >= 8; part++)
		cr_assert_null(memmem(data, len, part, 8), "\"%.8s\" is there to see", part);
}

static void assert_admitted(const char *settings, const struct target *target)
{
	fabrt_t *rt = runtime_open(settings);

	in_case("%s", settings);
	assert_echoes(rt, connect_now(rt, target->address));
	runtime_close(rt);
}

/* Returns the detail of the connect's failure. */
static const char *assert_turned_away(const char *settings, struct target *target)
{
	struct outcome *connected = outcome_new(), *sent = outcome_new(), *wrote = outcome_new();
	fabrt_t *rt = runtime_open(settings);
	fabrt_peer_t peer;

	in_case("%s", settings);
	target_stop(target); /* or a progress thread could be refused before the submits */
	assert_ok(fabrt_connect(rt, target->address, &peer, &connected->op));
	assert_ok(fabrt_send(rt, peer, METHOD_NOTE, NULL, 0, &sent->op));
	assert_ok(fabrt_write(rt, peer, "x", 1, &target->shared->key, 0, &wrote->op));
	target_resume(target);
	assert_ends(connected, -EACCES);
	assert_ends(sent, -EACCES);
	assert_ends(wrote, -EACCES);
	assert_no_secret(connected->result.detail, strlen(connected->result.detail));
	assert_equal(events_of(rt)->length, 0);
	assert_equal(target->shared->journal.length, 0);
	assert_equal(target->shared->memory[0], 0);
	runtime_close(rt);
	return connected->result.detail;
}

Scenario(secrets, only_the_same_secret_gets_in)
{
	struct target *target = target_start("127.0.0.1:0", "secret=" SECRET);

	assert_turned_away("", target);
	assert_turned_away("allow_anyone=1", target);
	assert_turned_away("secret=correct-horse-battery-stapl", target);
	assert_turned_away("secret=" SECRET "s", target);
	assert_turned_away("secret=Correct-horse-battery-staple", target);
	assert_turned_away(text_new("secret_file=%s", temporary_file("another")), target);

	assert_admitted("secret=" SECRET, target);
	assert_admitted(text_new("secret_file=%s", temporary_file(SECRET)), target);
	assert_admitted(text_new("secret_file=%s", temporary_file(SECRET "\n")), target);
}

Scenario(secrets, the_server_must_prove_it_too)
{
	assert_turned_away("secret=" SECRET, target_start("127.0.0.1:0", NULL));
}

/* Passes one control connection on to the target, and records each direction. */
struct relay {
	int listener, client, server;
	struct recording from_client, from_server;
};

static void relay_pass(int from, int to, struct recording *recording)
{
	uint8_t *end = recording->bytes + recording->len;
	ssize_t len = recv(from, end, sizeof(recording->bytes) - recording->len, MSG_DONTWAIT);

	if (len <= 0)
		return;
	assert_equal(send(to, end, (size_t)len, MSG_NOSIGNAL), len);
	recording->len += (size_t)len;
}

static bool relay_has_served(struct relay *relay, const struct outcome *outcome)
{
	if (relay->client < 0)
		relay->client = accept4(relay->listener, NULL, NULL, SOCK_CLOEXEC);
	if (relay->client >= 0) {
		relay_pass(relay->client, relay->server, &relay->from_client);
		relay_pass(relay->server, relay->client, &relay->from_server);
	}
	return outcome->calls > 0;
}

static const struct relay *call_through_relay(void)
{
	struct sockaddr_in target = {
		.sin_family = AF_INET,
		.sin_port = htons((uint16_t)pair.target->shared->port),
		.sin_addr.s_addr = htonl(INADDR_LOOPBACK),
	};
	struct relay *relay = buffer_new(sizeof(*relay));
	struct outcome *called;
	int port = 0;

	relay->listener = loopback_socket(SOCK_STREAM | SOCK_NONBLOCK, &port);
	relay->client = -1;
	relay->server = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	assert_ok(listen(relay->listener, 1));
	assert_ok(connect(relay->server, (struct sockaddr *)&target, sizeof(target)));

	assert_ok(fabrt_connect(pair.rt, text_new("127.0.0.1:%d", port), &pair.peer, NULL));
	called = start_call(METHOD_ECHO, NULL, 0);
	turn_until(relay_has_served(relay, called));
	assert_ends(called, 0);
	return relay;
}

static void assert_fresh_and_discreet(const struct recording *one, const struct recording *other)
{
	assert_no_secret(one->bytes, one->len);
	assert_no_secret(other->bytes, other->len);
	cr_assert_neq(digest_of(one->bytes, one->len), digest_of(other->bytes, other->len));
}

Scenario(secrets, each_handshake_differs_and_none_holds_it)
{
	const struct relay *first, *second;

	pair_prepare("secret=" SECRET, "secret=" SECRET);
	first = call_through_relay();
	second = call_through_relay();
	assert_fresh_and_discreet(&first->from_client, &second->from_client);
	assert_fresh_and_discreet(&first->from_server, &second->from_server);
}

/* A relay sees only the control connection; this sees the links too. */
Scenario(secrets, no_packet_holds_it)
{
	static const char marker[] = "a message on a link";
	struct recording *packets = buffer_new(sizeof(*packets));
	ssize_t len;
	int tap;

	if (provider_is("shm") || rails_are_local())
		cr_skip_test("its links send no packets");
	enter_private_network();
	tap = socket(AF_PACKET, SOCK_RAW | SOCK_NONBLOCK | SOCK_CLOEXEC, htons(ETH_P_IP));
	if (tap < 0)
		cr_skip_test("cannot capture packets: %s", strerror(errno));
	pair_open_with("secret=" SECRET, "secret=" SECRET);
	assert_ends(start_send(METHOD_NOTE, marker, sizeof(marker)), 0);

	while ((len = read(tap, packets->bytes + packets->len, MIB - packets->len)) > 0)
		packets->len += (size_t)len;
	cr_assert_not_null(memmem(packets->bytes, packets->len, marker, sizeof(marker)));
	assert_no_secret(packets->bytes, packets->len);
}

/* Redirects the stderr of this process and of later targets. Returns an fd for end_capture. */
static int begin_capture(void)
{
	int saved = dup(STDERR_FILENO);
	int file = memfd_create("stderr", MFD_CLOEXEC);

	assert_equal(dup2(file, STDERR_FILENO), STDERR_FILENO);
	close(file);
	return saved;
}

static const struct recording *end_capture(int saved)
{
	struct recording *printed = buffer_new(sizeof(*printed));

	fflush(stderr);
	printed->len = (size_t)pread(STDERR_FILENO, printed->bytes, sizeof(printed->bytes) - 1, 0);
	assert_equal(dup2(saved, STDERR_FILENO), STDERR_FILENO);
	close(saved);
	return printed;
}

/* Captures all that both sides print, including the refusal of a client. */
static const struct recording *record_stderr(const char *log_setting)
{
	const char *settings = text_new("secret=" SECRET " %s", log_setting);
	int saved = begin_capture();

	pair_prepare(settings, settings);
	assert_turned_away(text_new("secret=" SECRET "s %s", log_setting), pair.target);
	pair.peer = connect_now(pair.rt, pair.target->address);
	assert_ok(write_now(buffer_new(LARGE), LARGE, pair.key, 0));
	runtime_close(pair.rt);
	target_finish(pair.target);
	return end_capture(saved);
}

Scenario(secrets, a_failed_proof_points_out_invisible_bytes_on_this_side)
{
	static const struct {
		const char *secret, *hint;
	} cases[] = {
		{"\xef\xbb\xbf" SECRET, "byte-order mark"},
		{"\xff\xfe" SECRET, "byte-order mark"},
		{SECRET " \n", "white space"},
		{"\t" SECRET, "white space"},
	};
	struct target *target = target_start("127.0.0.1:0", "secret=" SECRET);

	cr_assert_null(strstr(assert_turned_away("secret='an other'", target), "this side"));
	for (size_t i = 0; i < LENGTH(cases); i++) {
		const char *settings = text_new("secret_file=%s", temporary_file(cases[i].secret));
		const char *detail = assert_turned_away(settings, target);

		cr_assert(strstr(detail, cases[i].hint), "%s", detail);
	}

	int saved = begin_capture();
	target = target_start("127.0.0.1:0", "log=warn secret='" SECRET " '");
	cr_assert_null(strstr(assert_turned_away("secret=" SECRET, target), "white space"));
	assert_admitted("secret='" SECRET " '", target);
	target_finish(target);
	cr_assert(strstr((const char *)end_capture(saved)->bytes, "white space"));
}

static bool open_warns_of(const char *variable, const char *settings)
{
	int saved = begin_capture();

	runtime_close(runtime_open(text_new("log=warn %s", settings)));
	const struct recording *printed = end_capture(saved);
	assert_no_secret(printed->bytes, printed->len);
	return strstr((const char *)printed->bytes, text_new("%s overrides", variable));
}

Scenario(secrets, a_variable_that_replaces_the_runtimes_own_is_logged)
{
	setenv("FABRT_SECRET", SECRET, 1);
	cr_assert(open_warns_of("FABRT_SECRET", "secret=own"));
	cr_assert(open_warns_of("FABRT_SECRET", "secret_file=own"));
	cr_assert_not(open_warns_of("FABRT_SECRET", ""));
	cr_assert_not(open_warns_of("FABRT_SECRET", "secret=" SECRET));
	cr_assert_not(open_warns_of("FABRT_SECRET", "secret=own env=0"));
	unsetenv("FABRT_SECRET");
	setenv("FABRT_SECRET_FILE", temporary_file(SECRET), 1);
	cr_assert(open_warns_of("FABRT_SECRET_FILE", "secret=own"));
}

Scenario(secrets, no_log_or_error_holds_it)
{
	static const char *const mistakes[] = {
		"secret=" SECRET " rma=sometimes",
		"secret=\"" SECRET,
		"secret=unquoted " SECRET,
	};
	const struct recording *printed = record_stderr("log=debug");
	fabrt_t *rt;

	assert_at_least(printed->len, 1);
	assert_no_secret(printed->bytes, printed->len);
	for (size_t i = 0; i < LENGTH(mistakes); i++) {
		assert_status(fabrt_open(&rt, mistakes[i]), -EINVAL);
		assert_no_secret(fabrt_error(), strlen(fabrt_error()));
	}
}

Scenario(secrets, nothing_is_printed_unasked_even_of_a_wrong_one)
{
	cr_assert_str_empty((const char *)record_stderr("")->bytes);
}

Scenario(secrets, no_error_quotes_the_rest_of_one_that_lacks_its_quotes)
{
	const char *const options[] = {"secret=open sesame", "secret=open,sesame==",
				       "secret=open sesame=", "secret=open 1sesame=2"};
	fabrt_t *rt;

	for (size_t i = 0; i < LENGTH(options); i++) {
		in_case("%s", options[i]);
		assert_status(fabrt_open(&rt, options[i]), -EINVAL);
		cr_assert_null(strstr(fabrt_error(), "sesame"));
	}
}

Scenario(secrets, the_longest_may_come_from_a_file_with_a_line_end)
{
	const char *longest = text_new("%01023d", 7);
	struct target *target = target_start("127.0.0.1:0", text_new("secret=%s", longest));

	assert_admitted(text_new("secret_file=%s", temporary_file(text_new("%s\r\n", longest))),
			target);
}
