#include "impostor.h"

#include <netinet/in.h>
#include <sodium.h>
#include <unistd.h>

#include "endpoint.h"
#include "fault.h"

/* What a proof is for. */
enum {
	PROVE_DIALLER = 1,
	PROVE_LINK_REQUEST = 3,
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

static void take_welcome(struct impostor *impostor, const struct welcome *welcome)
{
	struct sockaddr_in rail;

	memcpy(&rail, welcome->names[0].bytes, sizeof(rail));
	impostor->rail_port = ntohs(rail.sin_port);
	impostor->token = (struct link_token){.peer = welcome->peer,
					      .id.attempt = 1,
					      .dialler_rails = 1,
					      .largest_frame = FRAME_LARGE};
	make_proof(impostor, PROVE_LINK_REQUEST, &impostor->token, impostor->token.proof);
}

static void hang_up(void *arg)
{
	close(((struct impostor *)arg)->control);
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

void impostor_say(struct impostor *impostor, const uint8_t *message, size_t len)
{
	transcribe(impostor, message, len);
	tcp_send(impostor->control, message, len);
}

struct handshake impostor_hear(struct impostor *impostor)
{
	struct handshake message = {0};
	uint8_t bytes[HANDSHAKE_MOST];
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

void impostor_prove(struct impostor *impostor)
{
	uint8_t bytes[HANDSHAKE_MOST];
	struct handshake proof = {.type = HANDSHAKE_PROOF, .offers = {1, {{"tcp", false}}}};
	size_t len = handshake_encode(bytes, &proof);

	transcribe(impostor, bytes, len - PROOF_SIZE);
	make_proof(impostor, PROVE_DIALLER, NULL, bytes + len - PROOF_SIZE);
	tcp_send(impostor->control, bytes, len);
}

struct impostor *impostor_welcomed(int port, const char *secret)
{
	struct impostor *impostor = impostor_dial(port, secret);
	uint8_t hello[HANDSHAKE_MOST];

	impostor_say(impostor, hello,
		     encode_hello(hello, WIRE_VERSION_OLDEST, WIRE_VERSION_NEWEST));
	assert_equal(impostor_hear(impostor).type, HANDSHAKE_HELLO);
	impostor_prove(impostor);
	assert_equal(impostor_hear(impostor).type, HANDSHAKE_WELCOME);
	return impostor;
}

bool impostor_link(struct impostor *impostor, const struct link_token *token)
{
	uint8_t bytes[LINK_TOKEN_SIZE];

	link_token_encode(bytes, token);
	impostor->endpoint = endpoint_connect(impostor->rail_port, bytes, sizeof(bytes));
	return impostor->endpoint != NULL;
}

struct impostor *impostor_linked(int port, const char *secret)
{
	struct impostor *impostor = impostor_welcomed(port, secret);

	cr_assert(impostor_link(impostor, &impostor->token), "the rail has refused a true token");
	return impostor;
}

size_t encode_frame(struct impostor *impostor, uint8_t *to, const struct record *record)
{
	struct frame_header header = {.lane = record_lane(record->type)};
	size_t len = FRAME_HEADER_SIZE + record_size(record->type, record->len);

	assert_at_most(len, HANDSHAKE_MOST);
	header.number = impostor->frames_sent[header.lane]++;
	frame_header_encode(to, &header);
	record_encode(to + FRAME_HEADER_SIZE, record);
	return len;
}

void impostor_send(struct impostor *impostor, const void *frame, size_t len)
{
	endpoint_send(impostor->endpoint, frame, len);
}

void impostor_send_record(struct impostor *impostor, const struct record *record)
{
	uint8_t frame[HANDSHAKE_MOST];

	impostor_send(impostor, frame, encode_frame(impostor, frame, record));
}

static void take_frame(void *arg, const uint8_t *frame, size_t len)
{
	struct impostor *impostor = arg;
	struct frame_header header;

	cr_assert(frame_header_decode(frame, len, &header));
	memcpy(impostor->frames_granted, header.consumed, sizeof(header.consumed));
	if (header.lane == LANE_REQUEST)
		cr_assert(record_decode(frame + FRAME_HEADER_SIZE, len - FRAME_HEADER_SIZE,
					LANE_REQUEST, &impostor->request));
}

struct impostor *impostor_poll(struct impostor *impostor)
{
	endpoint_poll(impostor->endpoint, take_frame, impostor);
	return impostor;
}
