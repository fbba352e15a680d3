#include "rma/native.h"

#include "mem/mr.h"
#include "rma/pairs.h"
#include "rma/traffic.h"
#include "runtime/log.h"

#define MIN_STRIPE (64 * KIB)
/* The data that a TCP socket holds with the default limits of Linux, beside its bookkeeping. */
#define SOCKET_BUFFER_DATA (2 * MIB)

enum {
	/* The most posts that share one doorbell. */
	MAX_BATCH = 16,
	/* A NIC keeps completing writes to a process that has stopped, but no echo confirms them.
	 */
	MAX_UNCONFIRMED = 4096,
	/* How many transfers with full paths are skipped, in search of one that uses other paths.
	 */
	MAX_SKIPPED = 16,
	/* A transfer fails once this many links in a row have broken under it. On tcp, memory that
	 * is gone at the target breaks each link, and nothing reports the cause. */
	MAX_LINKS_LOST = 8,
};

/* On a short tcp link the CPU limits the rate, and a larger window would only lengthen the queue.
 * So the window does not grow there. The paths of a multipath peer would also measure each other's
 * delays, so their windows stay at the base, and the stripes stay even. */
static bool window_is_measured(struct rma_path *rma)
{
	const struct path *path = rma->path;
	if (rma->window_kind == WINDOW_UNDECIDED) {
		struct link_progress progress;
		bool is_short = path->rail->caps->reads_delay_frames &&
				path->rail->ops->progress(path->link, &progress) &&
				progress.min_round_trip < SHORT_ROUND_TRIP;
		if (is_short)
			rma->window.max = rma->window.base;
		rma->window_kind =
			is_short && path->peer->paths.is_multipath ? WINDOW_FIXED : WINDOW_MEASURED;
	}
	return rma->window_kind == WINDOW_MEASURED;
}

/* A batch starts only if all of it would fit. Otherwise each completion would make room for one
 * post, and every post would ring the doorbell. The path is up. */
static bool has_room(struct rma_path *rma, size_t len, bool batches)
{
	const struct rail_caps *caps = rma->path->rail->caps;
	bool starts_batch = batches && rma->batch_len % MAX_BATCH == 0;
	size_t posts = starts_batch ? min_u64(MAX_BATCH, caps->max_posts_in_flight / 2) : 0;
	size_t bytes = starts_batch ? min_u64(MAX_BATCH * len, rma->window.limit / 2) : 0;
	if (rma->posts + max_u64(posts, 1) > caps->max_posts_in_flight ||
	    rma->unconfirmed_count >= MAX_UNCONFIRMED || rma->was_refused)
		return false;
	if (rma->bytes + max_u64(bytes, 1) <= rma->window.limit)
		return true;
	if (window_is_measured(rma))
		send_window_blocked(&rma->window, rma->bytes);
	return false;
}

void native_link_created(struct path *path)
{
	path->rma->window_kind = WINDOW_UNDECIDED;
	/* A path's rate follows its window when the CPU is the limit, so smaller windows would make
	 * the stripes uneven. */
	bool may_shrink = peer_may_be_slow(path->peer) && !path->peer->paths.is_multipath;
	send_window_init(&path->rma->window, path->rail->caps->base_window, may_shrink,
			 GAIN_NORMAL);
}

/* ---- Completion and confirmation ---- */

static bool is_nic_read(const struct piece *piece)
{
	return !piece->request.is_write && !piece->path->path->rail->caps->abandons_reads;
}

static void finish(struct piece *piece)
{
	piece->transfer->links_lost = 0;
	piece->transfer->nic_reads -= is_nic_read(piece);
	import_piece_done(piece->import);
	piece_finish(piece, 0);
}

NOINLINE void native_handle_echo(struct path *path)
{
	list_each (node, &path->rma->unconfirmed) {
		if (piece_at(node)->confirming_echo > path->probes.echoed)
			continue;
		path->rma->unconfirmed_count--;
		finish(piece_at(node));
	}
}

/* The probe waits for the posts that are in flight now, but not for later ones. */
static void await_confirmation(struct rma_path *rma, struct piece *piece)
{
	list_move(&rma->unconfirmed, &piece->node);
	rma->unconfirmed_count++;
	if (rma->completions_until_probe == 0 && piece->confirming_echo > rma->path->probes.wanted)
		rma->completions_until_probe = rma->posts + 1;
}

/* A write to a device always needs an echo, because the target must sync the device first. */
static bool needs_probe_after_completion(const struct piece *piece)
{
	enum delivery delivery = piece->path->path->rail->caps->delivery;
	return piece->request.is_write &&
	       (delivery == CONFIRMED_BY_SEND_AFTER_COMPLETION ||
		(delivery == CONFIRMED_BY_COMPLETION && key_is_for_device(&piece->span->key)));
}

static void on_completion(struct post *post, size_t received)
{
	(void)received;
	struct piece *piece = container_of(post, struct piece, request.post);
	struct rma_path *rma = piece->path;
	struct path *path = rma->path;
	rma->bytes -= piece->len;
	rma->posts--;
	send_window_delivered(&rma->window, path, piece->len, rma->bytes);
	path->rail->bytes_in_flight -= piece->len;
	traffic_count(path, piece->len, piece->request.is_write);
	path->heard = path->peer->liveness.heard = true;
	peer_schedule_send(path->peer);
	if (needs_probe_after_completion(piece))
		piece->confirming_echo = path->probes.sent + 1;
	if (piece->confirming_echo > path->probes.echoed)
		await_confirmation(rma, piece);
	else
		finish(piece);
	if (rma->completions_until_probe > 0 && --rma->completions_until_probe == 0)
		path_probe_after_posts(path);
}

/* ---- Post batches ---- */

/* A piece in a batch is always posted, even if its transfer is cancelled. So every FI_MORE post is
 * followed by another post on the same link, unless the link closes. */
static void add_to_batch(struct rma_path *rma, struct piece *piece)
{
	piece->path = rma;
	piece->confirming_echo = 0;
	piece->request.post.done = on_completion;
	list_append(&rma->batch, &piece->request.node);
	rma->batch_len++;
	list_append(&rma->in_flight, &piece->node);
	rma->bytes += piece->len;
	rma->posts++;
	rma->path->rail->bytes_in_flight += piece->len;
	if (!list_linked(&rma->in_paths_to_post))
		list_append(&rma->path->peer->rma->paths_to_post, &rma->in_paths_to_post);
}

/* The post after a refusal rings the doorbell, since the earlier FI_MORE posts may be what fills
 * the link's queue. */
static int post_request(struct rma_path *rma, struct rma_request *request)
{
	struct link *link = rma->path->link;
	bool more = request->batches && rma->batch_len > 1 &&
		    rma->posts_without_doorbell + 1 < MAX_BATCH && !rma->was_refused;
	int rc = link_ops(link)->post_rma(link, request, more);
	rma->was_refused = rc < 0;
	if (rc < 0)
		return rc;
	list_remove(&request->node);
	rma->batch_len--;
	rma->posts_without_doorbell = more ? rma->posts_without_doorbell + 1 : 0;
	return 0;
}

static void post_batch(struct rma_path *rma)
{
	struct path *path = rma->path;
	struct piece *last_write = NULL;
	while (rma->batch_len > 0) {
		struct piece *piece = list_first(&rma->batch, struct piece, request.node);
		int rc = post_request(rma, &piece->request);
		if (rc < 0) {
			path_post_refused(path, rc);
			return;
		}
		if (piece->request.is_write &&
		    path->rail->caps->delivery == CONFIRMED_BY_SEND_AFTER_POST) {
			last_write = piece;
			piece->confirming_echo = path->probes.sent + 1;
		}
	}
	list_remove(&rma->in_paths_to_post);
	/* If the path is full, more writes are likely to follow, and a later probe covers them too.
	 */
	if (last_write && has_room(rma, last_write->len, last_write->request.batches))
		path_probe_after_posts(path);
}

static void post_batches(struct peer *peer)
{
	list_each (node, &peer->rma->paths_to_post) {
		struct rma_path *rma = container_of(node, struct rma_path, in_paths_to_post);
		if (path_is_up(rma->path))
			post_batch(rma);
	}
}

/* ---- Choosing a path ---- */

struct choice {
	struct rma_path *path;	     /* NULL if no path has room now */
	const struct rail_key *rkey; /* for the remote rail of that path */
	bool any_usable;	     /* some path is up, or may soon be */
};

static bool is_batched(const struct transfer *transfer)
{
	return transfer->is_write && transfer->cursor.span->len < MIN_STRIPED;
}

/* Chooses the least busy path that has room. A slow path stays busy longer, and so gets less. */
static struct choice choose_path(struct peer *peer, const struct transfer *transfer,
				 const struct pairs *pairs)
{
	const struct span *span = transfer->cursor.span;
	struct choice best = {0};
	size_t min_load = SIZE_MAX;
	for (unsigned i = 0; i < pairs->chosen.count; i++) {
		const struct rail_key *rkey;
		struct path *path = pairs_path(peer, pairs, peer->rma->next_pair + i, &rkey);
		if (!path)
			continue;
		best.any_usable |= !path_has_failed(path);
		size_t load = path->rma->bytes + path->rail->bytes_in_flight;
		if (path_is_up(path) && load < min_load &&
		    has_room(path->rma, span->len, is_batched(transfer))) {
			best = (struct choice){path->rma, rkey, true};
			min_load = load;
		}
	}
	return best;
}

/* ---- Cutting pieces ---- */

/* Each piece of unregistered memory needs an MR, which costs more time than a stripe saves. */
static size_t stripe_size(const struct span *span, const struct rail *rail, unsigned pairs)
{
	if (span->len < MIN_STRIPED || (!span->local && rail->caps->pins))
		return span->len;
	return max_u64(((span->len - 1) / pairs / PIECE_ALIGNMENT + 1) * PIECE_ALIGNMENT,
		       MIN_STRIPE);
}

/* Unregistered memory gets an MR for this piece alone, so that no MR outlives its mapping. */
static int get_local_mr(struct piece *piece, struct rail *rail)
{
	uint32_t use = piece->transfer->is_write ? MR_LOCAL_SOURCE : MR_LOCAL_SINK;
	if (piece->span->local)
		return mem_get_mr(piece->span->local, rail, use, &piece->request.mr);
	piece->request.mr = &piece->temporary_mr;
	return rail->ops->register_host(rail, piece_addr(piece), piece->len, use,
					&piece->temporary_mr);
}

static void emulate(struct transfer *transfer)
{
	transfer->must_emulate = true;
	transfer_schedule(transfer);
}

static void queue_piece(struct transfer *transfer, struct import *import, struct choice choice,
			size_t stripe)
{
	struct peer *peer = transfer->op.peer;
	const struct span *span = transfer->cursor.span;
	struct rail *rail = choice.path->path->rail;
	size_t max_len = min_u64(rail->caps->max_piece, choice.path->window.piece);
	struct piece *piece = piece_new(transfer, min_u64(stripe, max_len));
	if (!piece)
		return;
	piece->request = (struct rma_request){
		.local = piece_addr(piece),
		.len = piece->len,
		.key = choice.rkey->key,
		.address = choice.rkey->address + span->offset + piece->at,
		.is_write = transfer->is_write,
		.high_pps = transfer->high_pps,
		.batches = is_batched(transfer),
		.is_checked = peer->version >= 2,
		.is_abandoned = &transfer->is_abandoned,
	};
	if (rail->ops->is_mapped && !rail->ops->is_mapped(&piece->request)) {
		piece_free(peer, piece);
		transfer_fail(transfer, -EFAULT);
		return;
	}
	if (rail->caps->pins && get_local_mr(piece, rail) < 0) {
		log_line(&peer->loop->settings, LOG_WARN, "emulating a transfer: %s", error_text());
		piece_free(peer, piece);
		emulate(transfer);
		return;
	}
	transfer->must_sync |= !transfer->is_write && span_is_on_device(span);
	piece->import = import;
	import->pieces++;
	peer->rma->next_pair++;
	add_to_batch(choice.path, piece);
	transfer->nic_reads += is_nic_read(piece);
	piece_posted(piece);
}

/* Whether a native read should be emulated instead. If the send window is larger than the target's
 * socket buffer, that socket is always full. The tcp provider then sends the data of reads first,
 * and no frame for as long as reads continue. The data of an emulated read waits in one queue with
 * the other answers. Emulation costs two copies, but a long link is slower than those. */
static bool would_starve_frames(const struct transfer *transfer, const struct rma_path *rma)
{
	const struct path *path = rma->path;
	if (transfer->is_write || rma->window.size <= SOCKET_BUFFER_DATA ||
	    !path->rail->caps->reads_delay_frames || path->peer->version < 2 ||
	    path->peer->loop->settings.rma == RMA_NATIVE ||
	    round_trip_min(&path->frames->round_trip) < LONG_ROUND_TRIP)
		return false;
	/* A probe's round trip is also long on a busy host, but the kernel's is not. */
	struct link_progress progress;
	return path->rail->ops->progress(path->link, &progress) &&
	       progress.min_round_trip >= LONG_ROUND_TRIP;
}

static bool advance_imported(struct peer *peer, struct transfer *transfer, struct import *import)
{
	const struct span *span = transfer->cursor.span;
	int status = access_check(import->limits.rights, import->limits.len,
				  transfer->is_write ? FABRT_REMOTE_WRITE : FABRT_REMOTE_READ,
				  span->offset, span->len);
	if (status == -EACCES) { /* the key may have a right that its rkeys lack */
		emulate(transfer);
		return true;
	}
	if (status < 0) {
		transfer_fail(transfer, status);
		return true;
	}
	struct pairs pairs;
	pairs_init(&pairs, &peer->paths, span, import);
	struct choice choice = choose_path(peer, transfer, &pairs);
	/* A read that came back here after each span would lose its turn to later reads. */
	transfer->stays_emulated = choice.path && would_starve_frames(transfer, choice.path);
	if (!choice.any_usable || transfer->stays_emulated)
		emulate(transfer);
	else if (choice.path)
		queue_piece(transfer, import, choice,
			    stripe_size(span, choice.path->path->rail, pairs.chosen.count));
	return choice.path || !choice.any_usable;
}

/* Cuts one piece from a transfer of the native queue, or moves the transfer to where it must wait.
 * Returns false, and does nothing, if none of the transfer's paths has room. */
static bool advance(struct peer *peer, struct transfer *transfer)
{
	const struct span *span = transfer->cursor.span;
	struct import *import = span_goes_native(peer, span) ? import_get(peer, &span->key) : NULL;
	if (!import)
		emulate(transfer);
	else if (import->state != IMPORT_VALID)
		import_await(import, transfer);
	else if (span->local &&
		 mem_awaits_pins(span->local, rail_set_caps(peer->paths.rails, span_traffic(span))))
		list_move(&peer->rma->shared->transfers_awaiting_pins, &transfer->node);
	else
		return advance_imported(peer, transfer, import);
	return true;
}

static void fill_batches(struct peer *peer)
{
	struct transfer_queue *queue = &peer->rma->native_queue;
	struct transfer *skipped[MAX_SKIPPED];
	unsigned count = 0, may_skip = peer->paths.is_multipath ? MAX_SKIPPED : 0;
	while (!transfer_queue_is_empty(queue) && peer_is_up(peer) &&
	       !channel_holds_requests(peer->channel)) {
		struct transfer *transfer = transfer_queue_next(queue);
		if (advance(peer, transfer))
			continue;
		if (count == may_skip)
			break;
		list_remove(&transfer->node);
		skipped[count++] = transfer;
	}
	while (count-- > 0)
		list_append(queue->by_size[skipped[count]->size].next, &skipped[count]->node);
}

void native_post(struct peer *peer)
{
	post_batches(peer); /* first retry what was refused, so that those paths have room again */
	fill_batches(peer);
	post_batches(peer);
}

/* ---- Failover ---- */

void native_link_closed(struct path *path)
{
	struct rma_path *rma = path->rma;
	path->peer->rma->has_lost_link |= path->peer->paths.rails->transport->offer.connectionless;
	path->rail->bytes_in_flight -= rma->bytes;
	rma->bytes = rma->posts = rma->unconfirmed_count = rma->completions_until_probe = 0;
	rma->batch_len = rma->posts_without_doorbell = 0;
	rma->was_refused = false;
	list_init(&rma->batch);
	list_remove(&rma->in_paths_to_post);
	list_each (node, &rma->unconfirmed)
		list_move(&rma->in_flight, node);
}

static void count_loss(const struct piece *piece)
{
	struct transfer *transfer = piece->transfer;
	uint64_t now = transfer->op.peer->loop->now;
	if (piece->path->path->rail->ops->is_mapped)
		transfer->links_lost += transfer->lost_at != now;
	transfer->lost_at = now;
	if (piece->request.has_faulted)
		transfer_fail(transfer, -EFAULT);
	else if (transfer->links_lost >= MAX_LINKS_LOST)
		transfer_fail(transfer, -ECONNABORTED);
}

void native_repost(struct path *path)
{
	struct list *node;
	path->rail->completions += path->peer->rma->has_lost_link; /* see count_late_writes */
	while ((node = list_pop(&path->rma->in_flight))) {
		struct piece *piece = piece_at(node);
		import_piece_done(piece->import);
		piece->import = NULL;
		count_loss(piece);
		piece->transfer->nic_reads -= is_nic_read(piece);
		piece_lost(piece);
	}
	peer_schedule_send(path->peer);
}
