/* A link's endpoint, and what is posted on it. */
#include <rdma/fi_cm.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include "rail/fabric.h"
#include "rail/sockets.h"
#include "runtime/error.h"
#include "runtime/heap.h"

/* An inject has no completion, so only the sends between them show that the link still drains. */
enum {
	MOST_INJECTED = 256
};

/* The kernel socket under a link, or -1. One whose connection has been reset is not found. */
static int socket_of(struct fabric_link *link)
{
	enum {
		GET_FD = FI_EXPORT_FID + 1
	}; /* FI_GET_FD, which headers before 2.2 lack */
	int fd = -1;
	if (fi_version() >= FI_VERSION(2, 2) && fi_control(&link->ep->fid, GET_FD, &fd) == 0)
		return fd;
	union ip local, remote;
	if (fi_getname(&link->ep->fid, &local, &(size_t){sizeof local}) < 0 ||
	    fi_getpeer(link->ep, &remote, &(size_t){sizeof remote}) < 0)
		return -1;
	return sockets_find_connection(&local, &remote);
}

static int open_endpoint(struct fabric *fabric, struct fi_info *info, struct fabric_link *link)
{
	int rc = fi_endpoint(fabric->domain, info, &link->ep, link);
	if (rc < 0)
		return rc;
	rc = fi_ep_bind(link->ep, &fabric->cq->fid, FI_TRANSMIT | FI_RECV);
	if (rc == 0)
		rc = fi_ep_bind(link->ep, &fabric->eq->fid, 0);
	if (rc == 0)
		rc = fi_enable(link->ep);
	if (rc < 0)
		fi_close(&link->ep->fid);
	return rc;
}

int fabric_new_link(struct rail *rail, struct link_request *request, struct link **made)
{
	struct fabric *fabric = fabric_of(rail);
	struct fabric_link *link = heap_alloc_zeroed(sizeof *link);
	if (!link)
		return fail(-ENOMEM, "no memory for a link");
	link->link.rail = rail;
	link->request = request ? container_of(request, struct fabric_request, request) : NULL;
	list_init(&link->ending);
	int rc = open_endpoint(fabric, request ? link->request->info : fabric->info, link);
	if (rc < 0) {
		heap_free(link);
		return fabric_fail(rc, "open an endpoint");
	}
	*made = &link->link;
	return 0;
}

int fabric_start_link(struct link *link, const union ip *to, const uint8_t *token, size_t len)
{
	struct fabric_link *own = fabric_link_of(link);
	struct fabric_request *request = own->request;
	own->request = NULL;
	if (request && fabric_least_request(fabric_of(link->rail)) > 1) {
		int passed = gate_pass(socket_of(own));
		if (passed < 0)
			return passed;
	}
	int rc = request ? fi_accept(own->ep, token, len) : fi_connect(own->ep, to, token, len);
	if (rc < 0)
		return fabric_fail(rc, "start a link");
	if (request)
		request->accepted = true;
	fabric_of(link->rail)->eq_due = 0;
	return 0;
}

/* Has the provider run into the end of its socket, after which it holds no half-received read. */
static void end_reads(struct fabric *fabric, struct fabric_link *link)
{
	int fd = socket_of(link);
	if (fd >= 0)
		shutdown(fd, SHUT_RDWR);
	/* One pass may not reach every socket, so only several without headway show the end. */
	for (int idle = 0, backlog = -1; idle < 16; idle++) {
		fi_cq_read(fabric->cq, NULL, 0);
		int before = backlog;
		backlog = socket_backlog(fd);
		if (backlog != before)
			idle = 0;
	}
}

void fabric_close_link(struct link *link)
{
	struct fabric *fabric = fabric_of(link->rail);
	struct fabric_link *own = fabric_link_of(link);
	if (own->reads > 0 && fi_version() < fabric->provider->closes_mid_read_from)
		end_reads(fabric, own);
	fi_close(&own->ep->fid);
	own->closing = true;
	list_move(&fabric->closing, &own->ending);
}

static int count_post(struct link *link, ssize_t rc, size_t tx_bytes)
{
	if (rc < 0)
		return fabric_status(rc);
	link->rail->tx_bytes += tx_bytes;
	link->rail->posts++;
	link->rail->doorbells++;
	return 0;
}

int fabric_receive(struct link *link, struct post *post, void *to, size_t size)
{
	struct iovec local = {to, size};
	struct fi_msg message = {.msg_iov = &local, .iov_count = 1, .context = post};
	post->link = link;
	return fabric_status(fi_recvmsg(fabric_link_of(link)->ep, &message, FI_COMPLETION));
}

int fabric_send(struct link *link, struct post *post, const void *from, size_t len)
{
	struct fabric_link *own = fabric_link_of(link);
	size_t inject_size = fabric_of(link->rail)->info->tx_attr->inject_size;
	if (len <= inject_size && own->injected < MOST_INJECTED) {
		int rc = count_post(link, fi_inject(own->ep, from, len, 0), len);
		own->injected++;
		return rc < 0 ? rc : LINK_SENT;
	}
	struct iovec local = {(void *)from, len};
	struct fi_msg message = {.msg_iov = &local, .iov_count = 1, .context = post};
	post->link = link;
	return count_post(link, fi_sendmsg(own->ep, &message, FI_COMPLETION), len);
}

static ssize_t post_rma(struct link *link, struct post *post, struct iovec local,
			struct fi_rma_iov remote, bool write)
{
	struct fid_ep *ep = fabric_link_of(link)->ep;
	struct fi_msg_rma message = {.msg_iov = &local,
				     .iov_count = 1,
				     .rma_iov = &remote,
				     .rma_iov_count = 1,
				     .context = post};
	post->link = link;
	return write ? fi_writemsg(ep, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
		     : fi_readmsg(ep, &message, FI_COMPLETION);
}

int fabric_write(struct link *link, struct post *post, const void *from, size_t len, uint64_t key,
		 uint64_t address)
{
	ssize_t rc = post_rma(link, post, (struct iovec){(void *)from, len},
			      (struct fi_rma_iov){address, len, key}, true);
	return count_post(link, rc, len);
}

int fabric_read(struct link *link, struct post *post, void *to, size_t len, uint64_t key,
		uint64_t address)
{
	ssize_t rc = post_rma(link, post, (struct iovec){to, len},
			      (struct fi_rma_iov){address, len, key}, false);
	fabric_link_of(link)->reads += rc == 0;
	return count_post(link, rc, 0);
}
