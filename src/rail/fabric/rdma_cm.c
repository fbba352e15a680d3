#include "rail/fabric/rdma_cm.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>

#include "runtime/heap.h"

/* ---- The part of librdmacm's ABI that is used here. fabrt does not link to the library. ---- */

enum {
	CM_PORT_SPACE_TCP = 0x0106, /* RDMA_PS_TCP */
	RESOLVE_TIMEOUT_MS = 2000,  /* as in the provider */
};

struct cm_channel {
	int fd;
};

struct cm_id;

/* The start of struct rdma_cm_event. */
struct cm_event {
	struct cm_id *id, *listen_id;
	int type;
	int status;
};

static struct {
	bool is_loaded;
	struct cm_channel *(*create_event_channel)(void);
	void (*destroy_event_channel)(struct cm_channel *channel);
	int (*create_id)(struct cm_channel *channel, struct cm_id **id, void *context, int space);
	int (*destroy_id)(struct cm_id *id);
	int (*resolve_addr)(struct cm_id *id, struct sockaddr *from, struct sockaddr *to, int ms);
	int (*get_cm_event)(struct cm_channel *channel, struct cm_event **event);
	int (*ack_cm_event)(struct cm_event *event);
} cm;

#define FIND(library, name) (*(void **)&cm.name = dlsym(library, "rdma_" #name))

/* Uses the copy of the library that the provider has loaded. */
static void find_library(void)
{
	void *library = dlopen("librdmacm.so.1", RTLD_NOW | RTLD_NOLOAD);
	cm.is_loaded = library && FIND(library, create_event_channel) &&
		       FIND(library, destroy_event_channel) && FIND(library, create_id) &&
		       FIND(library, destroy_id) && FIND(library, resolve_addr) &&
		       FIND(library, get_cm_event) && FIND(library, ack_cm_event);
}

/* ---- Resolving ---- */

struct resolution {
	struct fabric_link *link;
	struct cm_channel *channel;
	struct cm_id *id;
	struct watch watch;
	connect_fn connect;
	struct rail_name to;
	size_t len;
	uint8_t token[];
};

static void stop(struct resolution *resolution)
{
	resolution->link->resolution = NULL;
	loop_unwatch(fabric_of(resolution->link->link.rail)->loop, &resolution->watch);
	if (resolution->id)
		cm.destroy_id(resolution->id);
	if (resolution->channel)
		cm.destroy_event_channel(resolution->channel);
}

void rdma_cm_cancel(struct fabric_link *link)
{
	struct resolution *resolution = link->resolution;
	if (!resolution)
		return;
	stop(resolution);
	heap_free(resolution);
}

/* The provider meets any failure but a timeout at once, and reports it in its own way. */
static void on_event(struct watch *watch, short events)
{
	(void)events;
	struct resolution *resolution = container_of(watch, struct resolution, watch);
	struct fabric_link *link = resolution->link;
	struct cm_event *event;
	bool has_timed_out = false;
	if (cm.get_cm_event(resolution->channel, &event) == 0) {
		has_timed_out = event->status == -ETIMEDOUT;
		cm.ack_cm_event(event);
	} else if (errno == EAGAIN) {
		return;
	}
	stop(resolution);
	int rc = has_timed_out ? -EHOSTUNREACH
			       : resolution->connect(&link->link, &resolution->to,
						     resolution->token, resolution->len);
	heap_free(resolution);
	if (rc < 0)
		fabric_link_break(link, rc);
}

static bool start(struct fabric *fabric, struct resolution *resolution)
{
	union ip from = ip_from_bytes(fabric->info->src_addr, fabric->info->src_addrlen);
	union ip to = ip_from_bytes(resolution->to.bytes, resolution->to.len);
	ip_set_port(&from, 0);
	resolution->channel = cm.create_event_channel();
	if (!resolution->channel)
		return false;
	resolution->watch =
		(struct watch){.fd = resolution->channel->fd, .events = POLLIN, .ready = on_event};
	return fcntl(resolution->watch.fd, F_SETFL, O_NONBLOCK) == 0 &&
	       cm.create_id(resolution->channel, &resolution->id, NULL, CM_PORT_SPACE_TCP) == 0 &&
	       cm.resolve_addr(resolution->id, &from.any, &to.any, RESOLVE_TIMEOUT_MS) == 0 &&
	       loop_watch(fabric->loop, &resolution->watch) == 0;
}

static bool may_block(const struct fabric *fabric)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	if (fi_version() >= fabric->provider->resolves_in_background_from ||
	    !info_has_ip(fabric->info))
		return false;
	pthread_once(&once, find_library);
	return cm.is_loaded;
}

int rdma_cm_connect(struct fabric_link *link, const struct rail_name *to, const uint8_t *token,
		    size_t len, connect_fn connect)
{
	struct fabric *fabric = fabric_of(link->link.rail);
	struct resolution *resolution =
		may_block(fabric) ? heap_alloc(sizeof *resolution + len) : NULL;
	if (resolution) {
		*resolution = (struct resolution){
			.link = link, .connect = connect, .to = *to, .len = len};
		memcpy(resolution->token, token, len);
		link->resolution = resolution;
		if (start(fabric, resolution))
			return 0;
		rdma_cm_cancel(link);
	}
	return connect(&link->link, to, token, len);
}
