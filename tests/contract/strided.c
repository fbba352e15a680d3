/* Strided requests: the same pages in many layers, and the same slices of each page. */
#include "harness.h"

enum {
	LAYERS = 3,
	POOL_PAGES = 8,
};

static const uint32_t local_pages[] = {5, 1, 2, 3, 7}, remote_pages[] = {0, 4, 5, 6, 2};

static int submit(bool is_write, const fabrt_strided_t *request, const fabrt_op_t *op)
{
	return (is_write ? fabrt_write_strided : fabrt_read_strided)(pair.rt, pair.peer, request,
								     op);
}

static int strided_now(bool is_write, const fabrt_strided_t *request)
{
	struct outcome *outcome = outcome_new();

	return settle(outcome, submit(is_write, request, &outcome->op));
}

/* A request's shape, and the strides that it stands for. */
struct shape {
	const char *name;
	fabrt_strided_t request;
	size_t slices;
	struct {
		size_t page, slice;
	} local, remote;
};

static const struct shape shapes[] = {
	{"a quarter of each token's heads",
	 {.slice_count = 16,
	  .slice_size = 256,
	  .local = {.pages = local_pages},
	  .remote = {remote_pages, .slice_stride = KIB}},
	 16,
	 {4 * KIB, 256},
	 {16 * KIB, KIB}},
	{"single bytes with gaps on both sides",
	 {.slice_count = 7,
	  .slice_size = 1,
	  .local = {local_pages, 100, 3},
	  .remote = {NULL, 41, 5}},
	 7,
	 {100, 3},
	 {41, 5}},
	{"whole pages, some of them adjacent",
	 {.slice_size = 50 * KIB + 1,
	  .local = {.pages = local_pages},
	  .remote = {.pages = remote_pages}},
	 1,
	 {50 * KIB + 1, 0},
	 {50 * KIB + 1, 0}},
	{"adjacent slices", {.slice_count = 9, .slice_size = 1000}, 9, {9000, 1000}, {9000, 1000}},
	{"pages that interleave",
	 {.slice_count = 2,
	  .slice_size = 3 * KIB,
	  .local = {local_pages, 3 * KIB, 3 * KIB *POOL_PAGES},
	  .remote = {.pages = remote_pages}},
	 2,
	 {3 * KIB, 3 * KIB *POOL_PAGES},
	 {6 * KIB, 3 * KIB}},
	{"slices of several pieces",
	 {.slice_count = 2,
	  .slice_size = 300 * KIB,
	  .local = {local_pages, .slice_stride = 301 * KIB},
	  .remote = {.pages = remote_pages}},
	 2,
	 {602 * KIB, 301 * KIB},
	 {600 * KIB, 300 * KIB}},
};

static size_t index_of(const fabrt_layout_t *layout, size_t page)
{
	return layout->pages ? layout->pages[page] : page;
}

/* Each layer has its own key. Locally, layer 0 names its region, the region of layer 1 is looked
 * up, and layer 2 is not registered. */
static void assert_shape_moves(const struct shape *shape, bool is_write)
{
	fabrt_strided_t request = shape->request;
	size_t pool = POOL_PAGES * (shape->local.page + shape->remote.page) + KIB;
	size_t len = LAYERS * pool;
	uint8_t *local = pattern_new(len, 1), *remote = pair.target_memory;
	uint8_t *expected = buffer_new(len);
	struct outcome *outcome = outcome_new();
	fabrt_layer_t layers[LAYERS];
	fabrt_mem_t mems[] = {register_local(local, pool, 0).mem,
			      register_local(local + pool, pool, 0).mem};

	pattern_fill(remote, len, 2);
	memcpy(expected, is_write ? remote : local, len);
	request.layers = layers;
	request.layer_count = LAYERS;
	request.page_count = LENGTH(local_pages);
	for (size_t layer = 0; layer < LAYERS; layer++) {
		size_t remote_pool = (LAYERS - 1 - layer) * pool;

		layers[layer] =
			(fabrt_layer_t){.addr = local + layer * pool,
					.key = &target_register(remote_pool, pool, ALL_RIGHTS)->key,
					.offset = layer};
		for (size_t i = 0; i < request.page_count * shape->slices; i++) {
			size_t page = i / shape->slices, slice = i % shape->slices;
			size_t near = layer * pool + slice * shape->local.slice +
				      index_of(&request.local, page) * shape->local.page;
			size_t far = remote_pool + layer + slice * shape->remote.slice +
				     index_of(&request.remote, page) * shape->remote.page;

			memcpy(expected + (is_write ? far : near),
			       is_write ? local + near : remote + far, request.slice_size);
		}
	}
	layers[0].mem = mems[0];
	assert_ok(settle(outcome, submit(is_write, &request, &outcome->op)));
	assert_bytes(is_write ? remote : local, expected, len);
	assert_equal(outcome->result.bytes,
		     LAYERS * request.page_count * shape->slices * request.slice_size);
	for (size_t i = 0; i < LENGTH(mems); i++)
		assert_ok(fabrt_deregister(pair.rt, mems[i], NULL));
}

Scenario(strided, every_slice_moves_and_no_other_byte)
{
	pair_open();
	for (size_t i = 0; i < 2 * LENGTH(shapes); i++) {
		in_case("%s of %s", i % 2 ? "a write" : "a read", shapes[i / 2].name);
		assert_shape_moves(&shapes[i / 2], i % 2);
	}
}

Scenario(strided, the_request_is_copied_and_one_notification_follows_all_slices)
{
	uint8_t *data = pattern_new(64, 1);
	uint32_t pages[] = {3, 1};
	struct outcome *written = outcome_with(FABRT_NOTIFY);
	fabrt_key_t key;
	fabrt_layer_t layers[] = {{.addr = data, .key = &key},
				  {.addr = data + 32, .key = &key, .offset = KIB}};
	fabrt_strided_t request = {.layers = layers,
				   .layer_count = 2,
				   .page_count = 2,
				   .slice_count = 2,
				   .slice_size = 8,
				   .remote = {pages, 100, 20}};

	pair_open();
	pair.target->shared->watched_len = 2 * KIB;
	key = *pair.key;
	assert_ok(submit(true, &request, &written->op));
	memset(pages, 0, sizeof(pages));
	memset(layers, 0, sizeof(layers));
	memset(&key, 0, sizeof(key));
	memset(&request, 0, sizeof(request));
	assert_ends(written, 0);
	assert_bytes(pair.target_memory + 300, data, 8);
	assert_bytes(pair.target_memory + KIB + 120, data + 56, 8);
	assert_equal(journal_count(pair.target_journal, FABRT_EVENT_NOTIFY), 1);
	assert_equal(journal_find(pair.target_journal, FABRT_EVENT_NOTIFY, 0)->watched,
		     digest_of(pair.target_memory, 2 * KIB));
}

/* queue_bytes counts what fabrt has copied. All layers use the same memory. */
Scenario(strided, sixteen_requests_of_two_million_slices_fit_in_a_mebibyte)
{
	fabrt_layer_t layers[128];
	uint32_t pages[1024];
	fabrt_strided_t request = {.layers = layers,
				   .layer_count = LENGTH(layers),
				   .page_count = LENGTH(pages),
				   .slice_count = 16,
				   .slice_size = 256,
				   .local = {.pages = pages},
				   .remote = {pages, .slice_stride = 512}};
	uint8_t *buffer = buffer_new(4 * MIB);
	struct outcome *outcomes[16];

	pair_open_with("queue_bytes=1MiB", NULL);
	for (size_t i = 0; i < LENGTH(layers); i++)
		layers[i] = (fabrt_layer_t){.addr = buffer, .key = pair.key};
	for (uint32_t i = 0; i < LENGTH(pages); i++)
		pages[i] = i * 7 % LENGTH(pages);
	target_stop(pair.target);
	for (size_t i = 0; i < LENGTH(outcomes); i++) {
		outcomes[i] = outcome_new();
		assert_ok(submit(i % 2, &request, &outcomes[i]->op));
	}
	turn(0);
	for (size_t i = 0; i < LENGTH(outcomes); i++)
		assert_ok(fabrt_cancel(pair.rt, outcomes[i]->ticket));
	target_resume(pair.target);
	for (size_t i = 0; i < LENGTH(outcomes); i++)
		assert_ends(outcomes[i], -ECANCELED);
	assert_ok(flush_now());
}

Scenario(strided, deregister_waits_for_the_request)
{
	uint8_t *buffer = buffer_new(KIB);
	fabrt_layer_t layer = {.addr = buffer};
	fabrt_strided_t request = {.layers = &layer,
				   .layer_count = 1,
				   .page_count = 4,
				   .slice_size = 8,
				   .local.page_stride = 256};
	struct outcome *read = outcome_new(), *deregistered = outcome_new();
	fabrt_mem_t mem;

	pair_open();
	layer.key = pair.key;
	mem = register_local(buffer, KIB, 0).mem;
	assert_ok(submit(false, &request, &read->op));
	assert_ok(fabrt_deregister(pair.rt, mem, &deregistered->op));
	assert_ends(deregistered, 0);
	assert_ends(read, 0);
	assert_at_least(deregistered->moment, read->moment);
}

static void assert_refused(const fabrt_strided_t *request, int status, const char *words)
{
	in_case("%s", words);
	for (int is_write = 0; is_write < 2; is_write++) {
		assert_status(submit(is_write, request, never()), status);
		cr_assert_not_null(strstr(fabrt_error(), words), "%s", fabrt_error());
	}
}

/* Uses the variables of the scenario below. */
#define assert_refused_with(change, status, words)                                                 \
	do {                                                                                       \
		fabrt_layer_t layers[] = {good_layer, good_layer};                                 \
		fabrt_strided_t request = good;                                                    \
		request.layers = layers;                                                           \
		(change);                                                                          \
		assert_refused(&request, status, words);                                           \
	} while (0)

Scenario(strided, a_bad_request_is_refused_before_any_slice_moves)
{
	static const uint32_t far[] = {UINT32_MAX, 0}, beyond[] = {0, 2};
	static const fabrt_key_t no_key;
	const fabrt_strided_t good = {
		.layer_count = 2, .page_count = 2, .slice_count = 2, .slice_size = 16};
	fabrt_layer_t good_layer = {.addr = pattern_new(64, 1)};
	struct outcome *deregistered = outcome_new();

	pair_open();
	good_layer.key = pair.key;
	good_layer.mem = register_local(good_layer.addr, 64, 0).mem;
	assert_refused(NULL, -EINVAL, "request is NULL");
	assert_refused_with(request.layers = NULL, -EINVAL, "layers are NULL");
	assert_refused_with(request.reserved[2] = 1, -EINVAL, "reserved");
	assert_refused_with(request.slice_size = 0, -EINVAL, "slice_size");
	assert_refused_with(request.local.slice_stride = 15, -EINVAL, "stride");
	assert_refused_with(request.remote.page_stride = 15, -EINVAL, "stride");
	assert_refused_with(layers[1].reserved = 1, -EINVAL, "layer 1");
	assert_refused_with(layers[1].key = NULL, -EINVAL, "layer 1");
	assert_refused_with(layers[1] = (fabrt_layer_t){.key = pair.key}, -EINVAL, "addr is NULL");
	assert_refused_with(layers[1].key = &no_key, -EACCES, "layer 1");
	assert_refused_with(layers[1].mem.id = 0xbad, -ENOENT, "layer 1");
	assert_refused_with(request.layer_count = SIZE_MAX, -E2BIG, "layers");
	assert_refused_with(request.page_count = MIB + 1, -E2BIG, "pages");
	assert_refused_with(request.slice_count = SIZE_MAX / 64 + 1, -E2BIG, "2^64 bytes");
	assert_refused_with(request.local.pages = beyond, -ERANGE, "outside its mem");
	assert_refused_with(request.local.slice_stride = 17, -ERANGE, "outside its mem");
	assert_refused_with(request.local.slice_stride = SIZE_MAX / 2 + 1, -ERANGE, "local pages");
	assert_refused_with(request.local.page_stride = SIZE_MAX - 64, -ERANGE, "layer 0");
	assert_refused_with(request.remote.page_stride = SIZE_MAX - 31, -ERANGE, "remote pages");
	assert_refused_with(request.remote = ((fabrt_layout_t){far, SIZE_MAX >> 31, 0}), -ERANGE,
			    "remote pages");
	assert_refused_with(layers[1].offset = UINT64_MAX - 63, -ERANGE, "layer 1");

	assert_ok(strided_now(true, &(fabrt_strided_t){.page_count = 5, .slice_size = 1}));
	assert_ok(strided_now(
		false,
		&(fabrt_strided_t){.layers = &good_layer, .layer_count = 1, .slice_size = 1}));
	assert_filled(pair.target_memory, 64, 0);
	/* No refused request has kept a hold on the region. */
	assert_ok(fabrt_deregister(pair.rt, good_layer.mem, &deregistered->op));
	assert_ends(deregistered, 0);
}

Scenario(strided, a_slice_that_the_target_refuses_fails_the_operation_and_not_the_peer)
{
	fabrt_layer_t layers[2] = {{.addr = buffer_new(64 * KIB)}};
	fabrt_strided_t request = {.layers = layers,
				   .layer_count = 2,
				   .page_count = 2,
				   .slice_count = 2,
				   .slice_size = 4 * KIB,
				   .remote.slice_stride = 8 * KIB};

	pair_open();
	layers[0].key = pair.key;
	layers[1] = layers[0];
	for (int is_write = 0; is_write < 2; is_write++) {
		layers[1].key = pair.key;
		layers[1].offset = TARGET_MEMORY - 28 * KIB;
		assert_ok(strided_now(is_write, &request));
		layers[1].offset++;
		assert_status(strided_now(is_write, &request), -ERANGE);
		layers[1].key = revoked_key();
		assert_status(strided_now(is_write, &request), -EACCES);
	}
	assert_echoes(pair.rt, pair.peer);
}
