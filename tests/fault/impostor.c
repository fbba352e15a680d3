#include "impostor.h"

#include <netinet/in.h>
#include <sodium.h>
#include <stdio.h>
#include <unistd.h>

#include "endpoint.h"
#include "fault.h"
#include "local_end.h"

/* The purposes for which a proof is computed. */
enum {
	PROVE_DIALLER = 1,
	PROVE_CONN_REQUEST = 3,
};

static void transcribe(struct impostor *impostor, const uint8_t *bytes, size_t len)
{
	crypto_generichash_state state;

	crypto_generichash_init(&state, NULL, 0, sizeof(impostor->transcript));
	crypto_generichash_update(&state, impostor->transcript, sizeof(impostor->transcript));
	crypto_generichash_update(&state, bytes, len);
	crypto_generichash_final(&state, impostor->transcript, sizeof(impostor->transcript));
}

/* `link` is NULL in the handshake itself. */
static void make_proof(const struct impostor *impostor, uint8_t purpose,
		       const struct link_token *link, uint8_t *proof)
{
	uint8_t claim[1 + sizeof(impostor->transcript) + LINK_TOKEN_SIZE] = {purpose};
	size_t len = 1 + sizeof(impostor->transcript);

	memcpy(claim + 1, impostor->transcript, sizeof(impostor->transcript));
	if (link)
		link_token_encode(claim + len, link);
	crypto_auth(proof, claim, len + (link ? LINK_CLAIM_SIZE : 0), impostor->secret_key);
}

static void take_rail_name(struct impostor *impostor, const struct rail_name *name)
{
	struct sockaddr_in rail;

	if (rails_are_local()) {
		impostor->rail = entrance_named(name->bytes, name->len);
		return;
	}
	memcpy(&rail, name->bytes, sizeof(rail));
	impostor->rail_port = ntohs(rail.sin_port);
	impostor->rail = entrance_at_port(impostor->rail_port);
}

static void take_welcome(struct impostor *impostor, const struct welcome *welcome)
{
	/* With several rails the other side would send large frames by default, and the impostor's
	 * buffers are too small. */
	uint32_t max_frame = welcome->rails > 1 ? FRAME_SMALL : FRAME_LARGE;

	take_rail_name(impostor, &welcome->names[0]);
	impostor->token = (struct link_token){
		.peer = welcome->peer, .id.attempt = 1, .dialler_rails = 1, .max_frame = max_frame};
	make_proof(impostor, PROVE_CONN_REQUEST, &impostor->token, impostor->token.proof);
}

static void hang_up(void *arg)
{
	struct impostor *impostor = arg;

	if (impostor->control >= 0)
		close(impostor->control);
	impostor->control = -1;
}

struct impostor *impostor_dial(int port, const char *secret)
{
	struct impostor *impostor = buffer_new(sizeof(*impostor));

	cr_assert_geq(sodium_init(), 0);
	crypto_generichash(impostor->secret_key, sizeof(impostor->secret_key),
			   (const uint8_t *)secret, strlen(secret), NULL, 0);
	impostor->control = tcp_connect(port);
	defer(hang_up, impostor);
	return impostor;
}

size_t encode_hello(uint8_t *to, uint16_t oldest, uint16_t newest)
{
	struct handshake hello = {.type = HANDSHAKE_HELLO,
				  .hello = {.oldest = oldest, .newest = newest}};

	return handshake_encode(to, &hello);
}

void impostor_send_handshake(struct impostor *impostor, const uint8_t *message, size_t len)
{
	transcribe(impostor, message, len);
	tcp_send(impostor->control, message, len);
}

struct handshake impostor_receive_handshake(struct impostor *impostor)
{
	struct handshake message = {0};
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	size_t len = 0;
	int size;

	do {
		tcp_receive(impostor->control, bytes + len++, 1);
		size = handshake_decode(bytes, len, &message);
	} while (size == 0);
	assert_equal(size, len);
	transcribe(impostor, bytes, message.type == HANDSHAKE_WELCOME ? len - PROOF_SIZE : len);
	if (message.type == HANDSHAKE_WELCOME)
		take_welcome(impostor, &message.welcome);
	return message;
}

static const char *offered_provider(void)
{
	if (rails_are_local())
		return "local";
	return rails_are_sockets() ? "socket" : endpoint_provider();
}

void impostor_prove(struct impostor *impostor)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	struct handshake proof = {.type = HANDSHAKE_PROOF, .offers.count = 1};
	struct offer *offer = &proof.offers.at[0];
	size_t len;

	snprintf(offer->provider, sizeof(offer->provider), "%s", offered_provider());
	offer->connectionless = rails_are_connectionless();
	len = handshake_encode(bytes, &proof);
	transcribe(impostor, bytes, len - PROOF_SIZE);
	make_proof(impostor, PROVE_DIALLER, NULL, bytes + len - PROOF_SIZE);
	tcp_send(impostor->control, bytes, len);
}

static struct impostor *welcomed_at_version(int port, const char *secret, uint16_t version)
{
	struct impostor *impostor = impostor_dial(port, secret);
	uint8_t hello[MAX_HANDSHAKE_SIZE];

	impostor_send_handshake(impostor, hello, encode_hello(hello, 1, version));
	assert_equal(impostor_receive_handshake(impostor).type, HANDSHAKE_HELLO);
	impostor_prove(impostor);
	assert_equal(impostor_receive_handshake(impostor).type, HANDSHAKE_WELCOME);
	return impostor;
}

struct impostor *impostor_welcomed(int port, const char *secret)
{
	return welcomed_at_version(port, secret, 1);
}

struct entrance find_rail(int port, const char *secret, int rail_port)
{
	struct impostor *impostor;

	if (!rails_are_local())
		return entrance_at_port(rail_port);
	impostor = impostor_welcomed(port, secret);
	assert_ok(shutdown(impostor->control, SHUT_WR));
	turn_until(is_hung_up(impostor->control));
	hang_up(impostor);
	return impostor->rail;
}

static void send_request(struct impostor *impostor, const uint8_t *token)
{
	struct datagram request = {.type = DATAGRAM_REQUEST, .data = token, .len = LINK_TOKEN_SIZE};
	struct rail_name name;

	if (!impostor->endpoint)
		impostor->endpoint = endpoint_connectionless(impostor->rail_port);
	name = endpoint_name(impostor->endpoint);
	request.name = name.bytes;
	request.name_len = name.len;
	request.from = ++impostor->link;
	impostor_send_datagram(impostor, &request);
}

static struct local_end *send_local_hello(const struct impostor *impostor, const uint8_t *token)
{
	struct local_end *end = local_end_new();
	const int fds[] = {end->own.memfd, end->own.wake_fd};

	*word_of(&end->own, SHARING_AT) = impostor->shares_memory;
	return local_end_send_hello(end, &impostor->rail, token, LINK_TOKEN_SIZE, fds, LENGTH(fds))
		       ? end
		       : NULL;
}

static void ask_for_link(struct impostor *impostor, const struct link_token *token)
{
	uint8_t bytes[LINK_TOKEN_SIZE];

	link_token_encode(bytes, token);
	if (rails_are_connectionless())
		send_request(impostor, bytes);
	else if (rails_are_local())
		impostor->local = send_local_hello(impostor, bytes);
	else
		impostor->endpoint = endpoint_connect(impostor->rail_port, bytes, sizeof(bytes));
}

void impostor_link(struct impostor *impostor, const struct link_token *token)
{
	ask_for_link(impostor, token);
	cr_assert(impostor->endpoint || impostor->local, "the rail has refused a true token");
	if (rails_are_connectionless())
		turn_until(impostor_poll(impostor)->remote_link != 0);
}

void assert_link_is_refused(struct impostor *impostor, const struct link_token *token)
{
	uint64_t end_ms;

	ask_for_link(impostor, token);
	if (!rails_are_connectionless()) {
		assert_equal(impostor->endpoint || impostor->local, false);
		return;
	}
	/* A connectionless rail refuses by not answering. */
	end_ms = now_ms() + QUIET_MS;
	turn_until(impostor_poll(impostor)->remote_link != 0 || now_ms() >= end_ms);
	assert_equal(impostor->remote_link, 0);
}

struct impostor *impostor_linked(int port, const char *secret)
{
	struct impostor *impostor = impostor_welcomed(port, secret);

	impostor_link(impostor, &impostor->token);
	return impostor;
}

struct impostor *impostor_welcomed_v2(int port)
{
	struct impostor *impostor = welcomed_at_version(port, "", 2);

	impostor->counts_blocks = true;
	return impostor;
}

struct impostor *impostor_linked_v2(int port)
{
	struct impostor *impostor = impostor_welcomed_v2(port);

	impostor_link(impostor, &impostor->token);
	return impostor;
}

size_t encode_frame(struct impostor *impostor, uint8_t *to, const struct record *record)
{
	enum lane transfer_lane = impostor->counts_blocks ? LANE_TRANSFER : LANE_REQUEST;
	struct frame_header header = {.lane = record_lane(record->type, transfer_lane)};
	size_t len = FRAME_HEADER_SIZE + record_size(record->type, record->len);

	assert_at_most(len, MAX_HANDSHAKE_SIZE);
	header.number = impostor->frames_sent[header.lane];
	impostor->frames_sent[header.lane] += impostor->counts_blocks ? frame_blocks(len) : 1;
	frame_header_encode(to, &header);
	record_encode(to + FRAME_HEADER_SIZE, record);
	return len;
}

void impostor_send_datagram(struct impostor *impostor, const struct datagram *datagram)
{
	uint8_t bytes[2 * FRAME_SMALL];

	assert_at_most(DATAGRAM_PREFIX_SIZE + datagram->name_len + datagram->len, sizeof(bytes));
	endpoint_send(impostor->endpoint, bytes, datagram_encode(bytes, datagram));
}

void impostor_send(struct impostor *impostor, const void *frame, size_t len)
{
	struct datagram datagram = {.type = DATAGRAM_FRAME,
				    .number = impostor->datagrams++,
				    .to = impostor->remote_link,
				    .data = frame,
				    .len = len};

	if (rails_are_connectionless())
		impostor_send_datagram(impostor, &datagram);
	else if (impostor->local)
		local_end_send(impostor->local, frame, len);
	else
		endpoint_send(impostor->endpoint, frame, len);
}

void impostor_send_record(struct impostor *impostor, const struct record *record)
{
	uint8_t frame[MAX_HANDSHAKE_SIZE];

	impostor_send(impostor, frame, encode_frame(impostor, frame, record));
}

static void take_frame(void *arg, const uint8_t *frame, size_t len)
{
	struct impostor *impostor = arg;
	struct frame_header header;
	struct record *first;

	cr_assert(frame_header_decode(frame, len, &header));
	memcpy(impostor->frames_acked, header.consumed, sizeof(header.consumed));
	impostor->echoes += (header.flags & FRAME_ECHO) != 0;
	impostor->probes += (header.flags & FRAME_PROBE) != 0;
	if (header.lane == LANE_NONE)
		return;
	first = header.lane == LANE_REQUEST ? &impostor->request : &impostor->answer;
	cr_assert(record_decode(frame + FRAME_HEADER_SIZE, len - FRAME_HEADER_SIZE, first));
	if (first->type == RECORD_RKEY_REPLY && first->len >= RAIL_KEY_SIZE)
		impostor->rkey = rail_key_decode(first->data);
}

static void take_datagram(void *arg, const uint8_t *bytes, size_t len)
{
	struct impostor *impostor = arg;
	struct datagram datagram;

	cr_assert(datagram_decode(bytes, len, &datagram));
	assert_equal(datagram.to, impostor->link);
	if (datagram.type == DATAGRAM_ACCEPT)
		impostor->remote_link = datagram.from;
	else if (datagram.type != DATAGRAM_EMPTY) /* That says that the link has broken. */
		take_frame(impostor, datagram.data, datagram.len);
}

struct impostor *impostor_poll(struct impostor *impostor)
{
	if (impostor->local)
		local_end_poll(impostor->local, take_frame, impostor);
	else
		endpoint_poll(impostor->endpoint,
			      rails_are_connectionless() ? take_datagram : take_frame, impostor);
	return impostor;
}

struct rail_key impostor_import_rkey(struct impostor *impostor, const fabrt_key_t *key)
{
	struct record lookup = {RECORD_RKEY_REQUEST, .id = 1 + impostor->frames_sent[LANE_REQUEST]};

	assert_ok(key_decode(key, &lookup.access.key));
	impostor_send_record(impostor, &lookup);
	turn_until(impostor_poll(impostor)->answer.id == lookup.id);
	assert_equal(impostor->answer.type, RECORD_RKEY_REPLY);
	assert_ok(impostor->answer.status);
	return impostor->rkey;
}
