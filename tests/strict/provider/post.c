#include "post.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "av.h"
#include "cq.h"
#include "memory.h"

struct post *post_of(struct list *node)
{
	return node ? container_of(node, struct post, node) : NULL;
}

uint64_t kind_class(enum kind kind)
{
	return kind == KIND_WRITE || kind == KIND_READ ? FI_RMA : FI_MSG;
}

uint64_t kind_access(enum kind kind)
{
	static const uint64_t access[] = {
		[KIND_SEND] = FI_SEND,
		[KIND_WRITE] = FI_WRITE,
		[KIND_READ] = FI_READ,
		[KIND_RECEIVE] = FI_RECV,
	};
	return access[kind];
}

/* How many bytes of the context the provider owns. A post without FI_COMPLETION gives it none. */
static size_t context_size(const struct post *post)
{
	uint64_t mode = post->flags & FI_COMPLETION ? post->endpoint->domain->profile->mode : 0;
	if (mode & FI_CONTEXT2)
		return sizeof(struct fi_context2);
	return mode & FI_CONTEXT ? sizeof(struct fi_context) : 0;
}

/* The pattern differs for each post, so a context that is shared with another domain is detected
 * too. */
static struct fi_context2 context_pattern(const struct post *post)
{
	struct fi_context2 pattern;
	for (size_t i = 0; i < sizeof pattern.internal / sizeof *pattern.internal; i++)
		pattern.internal[i] = (void *)post;
	return pattern;
}

static int by_context(const void *a, const void *b)
{
	uintptr_t first = (uintptr_t)((const struct post *)a)->context;
	uintptr_t second = (uintptr_t)((const struct post *)b)->context;
	return (first > second) - (first < second);
}

static void claim_context(struct post *post)
{
	if (!post->context)
		violation("a post has no context, though the mode demands one");
	if (tree_add(post, &post->endpoint->domain->contexts, by_context) != post)
		violation("context %p was posted again before its completion was read",
			  post->context);
	struct fi_context2 pattern = context_pattern(post);
	memcpy(post->context, &pattern, context_size(post));
}

static void check_context(const struct post *post)
{
	struct fi_context2 pattern = context_pattern(post);
	if (context_size(post) && memcmp(post->context, &pattern, context_size(post)) != 0)
		violation("context %p was changed while it was posted", post->context);
}

static struct queue *queue_of(const struct post *post)
{
	return post->kind == KIND_RECEIVE ? &post->endpoint->rx : &post->endpoint->tx;
}

static struct peer *peer_of(const struct post *post)
{
	const struct av *av = post->endpoint->av;
	return av && post->kind != KIND_RECEIVE ? av_peer(av, post->peer) : NULL;
}

struct post *post_new(struct post draft)
{
	struct post *post = duplicate(&draft, sizeof draft);
	struct peer *peer = peer_of(post);
	if (peer)
		peer->posts++;
	queue_of(post)->used++;
	if (context_size(post))
		claim_context(post);
	return post;
}

void post_release(struct post *post)
{
	if (!post->endpoint)
		return;
	check_context(post);
	if (context_size(post))
		tdelete(post, &post->endpoint->domain->contexts, by_context);
	queue_of(post)->used--;
	post->endpoint = NULL;
}

void post_end(struct post *post, int error)
{
	struct peer *peer = peer_of(post);
	if (peer) {
		peer->posts--;
		peer->has_answered |= !error;
	}
	if (!error)
		buffer_check_registered(post->endpoint->domain, &post->local);
	post->error = error;
	if (error || post->flags & FI_COMPLETION) {
		cq_add(post->endpoint->cq, post);
		return;
	}
	post_release(post);
	free(post);
}

void posts_end(struct list *posts, int error)
{
	for (struct post *post; (post = post_of(list_pop(posts)));)
		post_end(post, error);
}

void posts_drop(struct list *posts)
{
	for (struct post *post; (post = post_of(list_pop(posts)));) {
		struct peer *peer = peer_of(post);
		if (peer)
			peer->posts--;
		post_release(post);
		free(post);
	}
}
