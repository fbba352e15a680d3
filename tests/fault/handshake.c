/* The other side of a handshake is older, newer, or not fabrt at all. */
#include "fault.h"
#include "impostor.h"
#include "wire/bytes.h"

enum {
	FUTURE_OLDEST = 701,
	FUTURE_NEWEST = 709,
	/* The offset of the length field in a message's header. */
	SIZE_AT = 6,
};

/* Answers a runtime's hello with `answer`, and returns the outcome of the runtime's connect. */
static const fabrt_result_t *connect_and_be_told(const void *answer, size_t len)
{
	struct outcome *connected = outcome_new();
	fabrt_t *rt = runtime_open(LONG_TIMEOUT);
	uint8_t hello[MAX_HANDSHAKE_SIZE];
	fabrt_peer_t peer;
	int port;
	int listener = tcp_listen(&port);
	int fd;

	assert_ok(fabrt_connect(rt, loopback_address(port), &peer, &connected->op));
	fd = tcp_accept(listener);
	tcp_receive(fd, hello, encode_hello(hello, 1, 1));
	tcp_send(fd, answer, len);
	await(connected);
	close(fd);
	assert_equal(events_of(rt)->length, 0);
	return &connected->result;
}

Scenario(versions, a_server_with_none_in_common_is_a_clear_error)
{
	uint8_t hello[MAX_HANDSHAKE_SIZE];
	const fabrt_result_t *result =
		connect_and_be_told(hello, encode_hello(hello, FUTURE_OLDEST, FUTURE_NEWEST));

	assert_status(result->status, -EPROTONOSUPPORT);
	cr_assert(strstr(result->detail, "version") && strstr(result->detail, "701 to 709"),
		  "the detail does not name the other side's versions: %s", result->detail);
}

Scenario(versions, a_client_with_none_in_common_is_told_which_would_do)
{
	uint8_t hello[MAX_HANDSHAKE_SIZE];
	struct impostor *impostor;
	struct handshake answer;

	pair_open_with(NULL, LONG_TIMEOUT);
	impostor = impostor_dial(pair.target->shared->port, "");
	impostor_send_handshake(impostor, hello, encode_hello(hello, FUTURE_OLDEST, FUTURE_NEWEST));
	answer = impostor_receive_handshake(impostor);
	assert_equal(answer.type, HANDSHAKE_HELLO);
	assert_equal(answer.hello.oldest, WIRE_VERSION_OLDEST);
	assert_equal(answer.hello.newest, WIRE_VERSION_NEWEST);
	turn_until(is_hung_up(impostor->control));
	assert_echoes(pair.rt, pair.peer);
	assert_equal(pair.target_journal->length, 1);
}

Scenario(versions, a_newer_client_with_one_in_common_and_a_longer_hello_gets_in)
{
	uint8_t hello[MAX_HANDSHAKE_SIZE] = {0};
	size_t len = encode_hello(hello, WIRE_VERSION_NEWEST, FUTURE_NEWEST) + 100;
	struct impostor *impostor;

	pair_prepare(NULL, NULL);
	impostor = impostor_dial(pair.target->shared->port, "");
	put_u16(hello + SIZE_AT, (uint16_t)len);
	impostor_send_handshake(impostor, hello, len);
	assert_equal(impostor_receive_handshake(impostor).type, HANDSHAKE_HELLO);
	impostor_prove(impostor);
	assert_equal(impostor_receive_handshake(impostor).type, HANDSHAKE_WELCOME);
	impostor_link(impostor, &impostor->token);
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0);
}

Scenario(handshake, a_server_that_is_not_fabrt_is_a_clear_error)
{
	static const char answer[] = "HTTP/1.1 400 Bad Request\r\n\r\n";

	assert_status(connect_and_be_told(answer, sizeof(answer) - 1)->status, -EPROTO);
}

Scenario(handshake, a_server_that_always_hangs_up_is_not_dialled_for_ever)
{
	struct outcome *connected = outcome_new();
	fabrt_t *rt = runtime_open(LONG_TIMEOUT);
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;
	unsigned attempts = 0;
	fabrt_peer_t peer;
	int port;
	int listener = tcp_listen(&port);

	assert_ok(fabrt_connect(rt, loopback_address(port), &peer, &connected->op));
	while (connected->calls == 0) {
		turn_before(SOURCE_LINE(connected), deadline_ms, 1);
		for (; is_readable(listener); attempts++)
			close(tcp_accept(listener));
		assert_at_most(attempts, 10);
	}
	assert_ends(connected, -ECONNRESET);
}

Scenario(handshake, a_link_needs_the_token_of_its_own_handshake_and_gets_in_once)
{
	struct impostor *honest, *forger;
	struct link_token forged;

	pair_open_with("secret=sesame", "secret=sesame " LONG_TIMEOUT);
	honest = impostor_welcomed(pair.target->shared->port, "sesame");
	forger = impostor_welcomed(pair.target->shared->port, "sesame");

	in_case("a wrong proof");
	forged = honest->token;
	forged.proof[PROOF_SIZE - 1] ^= 1;
	assert_link_is_refused(forger, &forged);

	in_case("another handshake's proof");
	forged = forger->token;
	forged.peer = honest->token.peer;
	assert_link_is_refused(forger, &forged);

	in_case("in place of a peer that is up");
	forged.peer = await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0)->peer.id;
	assert_link_is_refused(forger, &forged);

	in_case("a second time");
	impostor_link(honest, &honest->token);
	assert_link_is_refused(forger, &honest->token);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(handshake, one_that_never_brings_its_link_gives_its_place_up_in_time)
{
	struct impostor *impostor;

	pair_prepare(NULL, "max_peers=1 " SHORT_TIMEOUT);
	impostor = impostor_welcomed(pair.target->shared->port, "");
	turn_until(is_hung_up(impostor->control));
	assert_link_is_refused(impostor, &impostor->token);
	assert_equal(pair.target_journal->length, 0);
	assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
}
