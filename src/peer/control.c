#include "peer/control.h"

#include <poll.h>
#include <sodium.h>
#include <string.h>

#include "peer/socket.h"
#include "runtime/error.h"
#include "runtime/heap.h"
#include "wire/control.h"

/* A dialler's nonce is this many random bytes, and then a tag: as many bytes of their MAC. */
enum {
	HELLO_TAG_SIZE = crypto_verify_16_BYTES
};

_Static_assert(NONCE_SIZE == 2 * HELLO_TAG_SIZE, "the tag is the second half of the nonce");

_Static_assert(PROOF_SIZE == crypto_auth_BYTES && SECRET_KEY_SIZE == crypto_auth_KEYBYTES,
	       "a proof is libsodium's MAC");

static bool has_proof(const struct handshake *message)
{
	return message->type == HANDSHAKE_PROOF || message->type == HANDSHAKE_WELCOME;
}

/* The transcript covers a message up to its proof. */
static void add_to_transcript(struct control *control, const struct handshake *message,
			      const uint8_t *bytes, size_t size)
{
	crypto_generichash_state state;
	crypto_generichash_init(&state, NULL, 0, sizeof control->transcript);
	crypto_generichash_update(&state, control->transcript, sizeof control->transcript);
	crypto_generichash_update(&state, bytes, size - (has_proof(message) ? PROOF_SIZE : 0));
	crypto_generichash_final(&state, control->transcript, sizeof control->transcript);
}

/* Computes the proof for a link's token or, if @link is NULL, for a handshake message. */
static void prove(const struct control *control, enum proof_purpose purpose,
		  const struct link_token *link, uint8_t proof[PROOF_SIZE])
{
	uint8_t claim[1 + sizeof control->transcript + LINK_TOKEN_SIZE] = {(uint8_t)purpose};
	size_t len = 1 + sizeof control->transcript;
	memcpy(claim + 1, control->transcript, sizeof control->transcript);
	if (link)
		link_token_encode(claim + len, link);
	crypto_auth(proof, claim, len + (link ? LINK_CLAIM_SIZE : 0),
		    control->loop->settings.secret_key);
}

static bool verify(const struct control *control, enum proof_purpose purpose,
		   const struct link_token *link, const uint8_t proof[PROOF_SIZE])
{
	uint8_t expected[PROOF_SIZE];
	prove(control, purpose, link, expected);
	return crypto_verify_32(proof, expected) == 0;
}

bool control_verify(const struct control *control, enum proof_purpose purpose,
		    const uint8_t proof[PROOF_SIZE])
{
	return verify(control, purpose, NULL, proof);
}

void control_prove_link(const struct control *control, enum proof_purpose purpose,
			struct link_token *token)
{
	struct link_token claim = *token;
	prove(control, purpose, &claim, token->proof);
}

bool control_verify_link(const struct control *control, enum proof_purpose purpose,
			 const struct link_token *token)
{
	return verify(control, purpose, token, token->proof);
}

int control_send(struct control *control, struct handshake *message)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	if (has_proof(message) && control->version >= 2) {
		struct extensions *extensions = &message->extensions;
		memcpy(extensions->name, control->loop->settings.name, sizeof extensions->name);
		extensions->runtime_id = control->loop->runtime_id;
	}
	size_t size = handshake_encode(bytes, message);
	add_to_transcript(control, message, bytes, size);
	if (has_proof(message)) {
		bool dialler = message->type == HANDSHAKE_PROOF;
		prove(control, dialler ? PROVE_DIALLER : PROVE_LISTENER, NULL, message->proof);
		handshake_encode(bytes, message);
	}
	return socket_send(control->watch.fd, bytes, size);
}

static void compute_hello_tag(const struct control *control, const uint8_t nonce[NONCE_SIZE],
			      uint8_t tag[HELLO_TAG_SIZE])
{
	uint8_t claim[1 + HELLO_TAG_SIZE] = {PROVE_HELLO}, mac[PROOF_SIZE];
	memcpy(claim + 1, nonce, HELLO_TAG_SIZE);
	crypto_auth(mac, claim, sizeof claim, control->loop->settings.secret_key);
	memcpy(tag, mac, HELLO_TAG_SIZE);
}

bool control_hello_has_tag(const struct control *control, const struct handshake *hello)
{
	uint8_t expected[HELLO_TAG_SIZE];
	compute_hello_tag(control, hello->hello.nonce, expected);
	return crypto_verify_16(hello->hello.nonce + HELLO_TAG_SIZE, expected) == 0;
}

/* The listener's hello has no tag, since anyone could ask for one and guess the secret from it. */
int control_send_hello(struct control *control, bool is_dialler)
{
	struct handshake message = {
		.type = HANDSHAKE_HELLO,
		.hello = {.oldest = WIRE_VERSION_OLDEST, .newest = WIRE_VERSION_NEWEST},
	};
	uint8_t *nonce = message.hello.nonce;
	entropy_take(&control->loop->entropy, nonce, NONCE_SIZE);
	control->is_dialler = is_dialler;
	if (is_dialler)
		compute_hello_tag(control, nonce, nonce + HELLO_TAG_SIZE);
	return control_send(control, &message);
}

/* send() clears the socket's error, after which recv() would report an orderly end. So the error
 * must be reported here. */
void control_send_keepalive(struct control *control)
{
	int rc = socket_send(control->watch.fd, &(uint8_t){CONTROL_KEEPALIVE}, 1);
	if (rc < 0 && rc != -ENOBUFS)
		control->events->ended(control->owner, rc);
}

void control_send_shortage(struct control *control, int status)
{
	if (control->version >= 2)
		socket_send(control->watch.fd, &(uint8_t){control_shortage_encode(status)}, 1);
}

/* Reads the dialler's hello first, because a close with unread bytes would reset the connection. */
void control_refuse(int fd, int status)
{
	uint8_t bytes[MAX_HANDSHAKE_SIZE];
	struct handshake refusal = {.type = HANDSHAKE_REFUSAL, .refusal = status};
	socket_receive(fd, bytes, sizeof bytes);
	socket_send(fd, bytes, handshake_encode(bytes, &refusal));
	socket_close(fd);
}

/* Only the last byte may be other than a keepalive. A shortage that arrives after the first link
 * has come up is ignored, since the end of the connection follows. */
static void handle_keepalives(struct control *control, size_t count)
{
	const struct control_link_events *linking = control->link_events;
	int shortage =
		control->is_dialler ? control_shortage_decode(control->buffer[count - 1]) : 0;
	if (!sodium_is_zero(control->buffer, shortage ? count - 1 : count))
		control->events->ended(control->owner, -EPROTO);
	else if (!shortage)
		(linking ? linking->keepalive : control->events->keepalive)(control->owner);
	else if (linking)
		linking->shortage(control->owner, shortage);
}

/* The dialler sends nothing more until it has the listener's token. */
static void handle_token_bytes(struct control *control, size_t count)
{
	control->received += count;
	if (control->buffer[0] != CONTROL_TOKEN || control->received > CONTROL_TOKEN_SIZE) {
		control->events->ended(control->owner, -EPROTO);
	} else if (control->received == CONTROL_TOKEN_SIZE) {
		control->received = 0;
		control->link_events->token(control->owner, control->buffer + 1);
	}
}

static void handle_handshake_bytes(struct control *control, size_t count)
{
	struct handshake message = {0};
	control->received += count;
	int rc = handshake_decode(control->buffer, control->received, &message);
	if (rc == 0)
		return;
	/* The listener may run short before the dialler has read the welcome. */
	control->early_shortage =
		rc > 0 && message.type == HANDSHAKE_WELCOME && (size_t)rc + 1 == control->received
			? control_shortage_decode(control->buffer[rc])
			: 0;
	if (rc < 0 || ((size_t)rc != control->received && !control->early_shortage)) {
		control->events->ended(control->owner, -EPROTO);
		return;
	}
	add_to_transcript(control, &message, control->buffer, (size_t)rc);
	control->received = 0;
	if (message.type == HANDSHAKE_HELLO)
		control->version = handshake_common_version(&message);
	if (has_proof(&message)) {
		memcpy(control->remote_name, message.extensions.name, sizeof control->remote_name);
		control->remote_runtime_id = message.extensions.runtime_id;
	}
	control->events->message(control->owner, &message);
}

void control_read(struct control *control)
{
	int rc = socket_receive(control->watch.fd, control->buffer + control->received,
				sizeof control->buffer - control->received);
	if (rc == -EAGAIN || rc == -EINTR)
		return;
	control->got_fin = rc == 0;
	if (rc <= 0)
		control->events->ended(control->owner, rc < 0 ? rc : -ECONNRESET);
	else if (control->link_events && control->link_events->token)
		handle_token_bytes(control, (size_t)rc);
	else if (control->events->keepalive)
		handle_keepalives(control, (size_t)rc);
	else
		handle_handshake_bytes(control, (size_t)rc);
}

int control_stop_reading(struct control *control)
{
	loop_unwatch(control->loop, &control->watch);
	return control->watch.fd;
}

static void on_readable(struct watch *watch, short events)
{
	(void)events;
	control_read(container_of(watch, struct control, watch));
}

int control_open(struct loop *loop, int fd, const struct control_events *events, void *owner,
		 struct control **opened)
{
	struct control *control = heap_alloc_zeroed(sizeof *control);
	if (!control)
		return -ENOMEM;
	control->loop = loop;
	control->events = events;
	control->owner = owner;
	control->watch = (struct watch){.fd = fd, .events = POLLIN, .ready = on_readable};
	int rc = socket_addresses(fd, &control->local, &control->remote);
	if (rc == 0)
		rc = loop_watch(loop, &control->watch);
	if (rc < 0)
		heap_free(control);
	else
		*opened = control;
	return rc;
}

void control_close(struct control *control)
{
	if (!control)
		return;
	loop_unwatch(control->loop, &control->watch);
	socket_close(control->watch.fd);
	heap_free(control);
}
