/* Anyone can send to a connectionless rail, and all of its peers share its receives. */
#include "endpoint.h"
#include "fault.h"
#include "impostor.h"

#define SECRET "secret=sesame " LONG_TIMEOUT

enum {
	/* Many times a rail's number of receive buffers, so that a buffer that is not reposted
	 * shows. */
	FLOOD = 2000,
	/* The largest datagram that a rail receives. */
	PACKET = 16 * 1024,
};

static const struct record note = {
	.type = RECORD_SEND,
	.data = "12345678",
	.len = 8,
	.message = {.code = METHOD_NOTE, .total = 8},
};

/* This impostor has a valid token. Linking with the token at the end shows that the rail has
 * processed all earlier datagrams. */
static struct impostor *connect_unauthenticated_with(const char *target_settings)
{
	struct impostor *pending;

	if (!rails_are_connectionless())
		cr_skip_test("connected links have no datagrams");
	pair_open_with(SECRET, target_settings);
	pending = impostor_welcomed(pair.target->shared->port, "sesame");
	pending->endpoint = endpoint_connectionless(pending->rail_port);
	return pending;
}

static struct impostor *connect_unauthenticated(void)
{
	return connect_unauthenticated_with(SECRET);
}

static void assert_nothing_came_of_it(struct impostor *pending)
{
	impostor_link(pending, &pending->token);
	assert_carries_data(pair.peer, pair.key);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_UP), 2);
	assert_equal(pair.target_journal->length, 2);
}

Scenario(datagrams, junk_is_ignored)
{
	struct impostor *pending = connect_unauthenticated();
	uint8_t *junk = buffer_new(PACKET);
	uint64_t seed = 1;

	for (size_t i = 0; i < FLOOD; i++) {
		size_t len = i % 4 ? i % (8 * DATAGRAM_PREFIX_SIZE) : random_next(&seed) % PACKET;

		pattern_fill(junk, len, i);
		junk[0] = (uint8_t)(random_next(&seed) % (DATAGRAM_EMPTY + 2));
		junk[1] = (uint8_t)(random_next(&seed) % (2 * MAX_RAIL_NAME_SIZE));
		endpoint_send(pending->endpoint, junk, len);
	}
	assert_nothing_came_of_it(pending);
}

Scenario(datagrams, that_are_too_long_for_a_receive_are_ignored)
{
	struct impostor *pending = connect_unauthenticated();
	uint8_t *junk = pattern_new(MIB, 1);

	for (size_t i = 0; i < 200; i++)
		endpoint_send(pending->endpoint, junk, i % 50 ? PACKET + 1 + i : MIB);
	assert_nothing_came_of_it(pending);
}

/* Each request has one bit of a valid token wrong, or is truncated. */
static void send_forged_requests(struct impostor *pending, int port)
{
	struct sockaddr_in name = loopback_sockaddr(port);
	uint8_t token[LINK_TOKEN_SIZE];
	struct datagram request = {.type = DATAGRAM_REQUEST,
				   .name = (const uint8_t *)&name,
				   .name_len = sizeof(name),
				   .data = token};

	for (size_t i = 0; i < FLOOD; i++) {
		link_token_encode(token, &pending->token);
		token[i % sizeof(token)] ^= 1;
		request.from = i;
		request.len = i % 8 ? sizeof(token) : i % sizeof(token);
		impostor_send_datagram(pending, &request);
	}
}

/* Otherwise an unauthenticated sender could make the rail connect to any address. */
Scenario(datagrams, forged_requests_get_no_answer)
{
	struct impostor *pending = connect_unauthenticated();
	int port;
	int third_party = tcp_listen(&port);

	need_rail_sockets();
	send_forged_requests(pending, port);
	assert_nothing_came_of_it(pending);
	assert_equal(is_readable(third_party), false);
}

Scenario(datagrams, a_true_token_is_not_spent_on_a_name_of_the_wrong_form)
{
	struct impostor *pending = connect_unauthenticated();
	struct rail_name name = endpoint_name(pending->endpoint);
	uint8_t token[LINK_TOKEN_SIZE];
	struct datagram request = {.type = DATAGRAM_REQUEST,
				   .from = UINT64_MAX,
				   .name = name.bytes,
				   .data = token,
				   .len = sizeof(token)};

	link_token_encode(token, &pending->token);
	for (request.name_len = 0; request.name_len <= MAX_RAIL_NAME_SIZE; request.name_len++) {
		name.bytes[0] = request.name_len == name.len ? AF_UNIX : AF_INET;
		impostor_send_datagram(pending, &request);
	}
	assert_nothing_came_of_it(pending);
}

Scenario(datagrams, only_a_frame_with_its_links_number_counts)
{
	struct impostor *impostor = connect_unauthenticated();
	uint8_t frame[MAX_HANDSHAKE_SIZE];
	struct datagram forged = {.data = frame, .len = encode_frame(impostor, frame, &note)};

	impostor_link(impostor, &impostor->token);
	for (unsigned i = 0; i < 2 * 64; i++) {
		forged.type = i % 2 ? DATAGRAM_FRAME : DATAGRAM_EMPTY;
		forged.to = impostor->remote_link ^ UINT64_C(1) << i / 2;
		impostor_send_datagram(impostor, &forged);
	}
	forged.to = impostor->remote_link;
	forged.from = UINT64_MAX;
	forged.type = DATAGRAM_ACCEPT;
	impostor_send_datagram(impostor, &forged);

	/* A repeated frame would be a protocol error, so none of the earlier datagrams was
	 * accepted. */
	impostor_send(impostor, frame, forged.len);
	impostor_send_record(impostor, &note);
	await_item(pair.target_journal, ITEM_MESSAGE, 1);
	assert_echoes(pair.rt, pair.peer);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 2);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN), 0);
}

Scenario(datagrams, word_that_a_link_has_broken_drops_that_peer_alone)
{
	struct impostor *impostor = connect_unauthenticated();
	const struct journal_item *down;

	impostor_link(impostor, &impostor->token);
	impostor_send_datagram(
		impostor, &(struct datagram){.type = DATAGRAM_EMPTY, .to = impostor->remote_link});
	down = await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	assert_equal(down->peer.id, impostor->token.peer);
	assert_status(down->status, -ECONNRESET);
	assert_echoes(pair.rt, pair.peer);
}

Scenario(datagrams, parts_that_outgrow_a_frame_drop_that_peer_alone)
{
	struct impostor *impostor = connect_unauthenticated();
	struct datagram part = {
		.type = DATAGRAM_FRAME, .from = 1, .data = buffer_new(KIB), .len = KIB};

	impostor_link(impostor, &impostor->token);
	part.to = impostor->remote_link;
	for (size_t sent = 0; sent <= PACKET; sent += part.len)
		impostor_send_datagram(impostor, &part);
	assert_equal(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->peer.id,
		     impostor->token.peer);
	assert_carries_data(pair.peer, pair.key);
}

static bool is_dropped_despite_a_probe(struct impostor *impostor)
{
	uint8_t probe[FRAME_HEADER_SIZE];

	frame_header_encode(probe, &(struct frame_header){.lane = LANE_NONE, .flags = FRAME_PROBE});
	impostor_send(impostor, probe, sizeof(probe));
	turn_for_ms(20);
	return journal_count(pair.target_journal, FABRT_EVENT_PEER_DOWN) > 0;
}

/* A datagram is lost, as when the provider has reconnected. No operation waits on the peer, so the
 * peer timeout cannot be what ends the link. */
Scenario(datagrams, one_that_is_lost_ends_a_link_that_still_answers)
{
	struct impostor *impostor =
		connect_unauthenticated_with("secret=sesame peer_timeout_ms=3000");

	impostor_link(impostor, &impostor->token);
	impostor->datagrams++;
	turn_until(is_dropped_despite_a_probe(impostor_poll(impostor)));
	/* With several rails, the runtime waits in vain for a new link. */
	assert_status(await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0)->status,
		      rail_count() > 1 ? -EHOSTDOWN : -ECONNRESET);
	assert_echoes(pair.rt, pair.peer);
}
