#include "../../examples/kvcache/protocol.h"
#include "direct.h"
#include "steps.h"

#include <criterion/criterion.h>

#include <dlfcn.h>
#include <endian.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Each request takes the whole pool, so it can only reuse the pages of the one before. */
#define PREFILL "KVCACHE_PREFILL 127.0.0.1:%d --pages 2000"
#define VERIFIED "verified 4 layers of 2000 pages"

static struct program decode, prefill, other;
static int port, keyboard;

static void start_decode(const char *options)
{
	keyboard = attach_keyboard();
	program_start(&decode,
		      "KVCACHE_DECODE 127.0.0.1:0 --layers 4 --pages 2000 --page-size 1000%s",
		      options);
	port = program_port(&decode);
}

static void use_standins(void)
{
	const char *others = getenv("LD_LIBRARY_PATH");
	char path[4096];

	snprintf(path, sizeof path, "%s%s%s", getenv("STANDIN_PATH"), others ? ":" : "",
		 others ? others : "");
	setenv("LD_LIBRARY_PATH", path, 1);
}

/* Stops the prefill after its first layer has arrived, and before its third is computed. */
static void hold_midway(const char *options)
{
	program_start(&prefill, PREFILL " --step%s", port, options);
	await_printed(&prefill, "layer 0 has landed");
}

static void queue_another(const char *options)
{
	program_start(&other, PREFILL "%s", port, options);
	await_printed(&decode, "wants 2000 pages, and 0 are free\n");
}

Test(kvcache, decode_hears_of_each_layer_as_it_lands)
{
	start_decode("");
	hold_midway("");
	await_printed(&decode, "request 1: layer 0 has landed\n");
	cr_assert_null(strstr(decode.out, "layer 2"));

	close(keyboard);
	assert_finishes(&prefill, VERIFIED);
	program_stop(&decode, SIGTERM);
	assert_printed(&decode, "request 1: layer 3 has landed\n");
	assert_printed(&decode, "request 1: verified; 2000 pages are free\n");
}

static void cancel_and_reuse(const char *decode_options, const char *prefill_options)
{
	start_decode(decode_options);
	program_start(&prefill, PREFILL " --cancel-after 2 --requests 2%s", port, prefill_options);
	assert_finishes(&prefill,
			"reuses 2000 cancelled pages; a late write to them was refused\n");
	program_stop(&decode, SIGTERM);
	assert_printed(&decode, "request 1: layer 0 has landed\n");
	assert_printed(&decode, "request 1: cancelled; 2000 pages are free\n");
	assert_printed(&decode, "request 2: verified");
	assert_printed(&decode, "request 3: verified");
}

Test(kvcache, reused_pages_get_no_byte_of_a_cancelled_request)
{
	cancel_and_reuse("", "");
}

Test(kvcache, nor_do_they_between_gpus, .init = use_standins)
{
	cancel_and_reuse(" --cuda", " --cuda");
}

Test(kvcache, nor_from_the_host_to_a_gpu, .init = use_standins)
{
	cancel_and_reuse(" --cuda", "");
}

static void kill_and_reuse(const char *options)
{
	start_decode(options);
	hold_midway(options);
	queue_another(options);
	program_kill(&prefill);
	assert_finishes(&other, VERIFIED);
	program_stop(&decode, SIGTERM);
	assert_printed(&decode, "its prefill process is gone; 2000 pages are free\n");
}

Test(kvcache, pages_of_a_killed_prefill_go_to_the_next)
{
	kill_and_reuse("");
}

Test(kvcache, gpu_pages_of_a_killed_prefill_go_to_the_next, .init = use_standins)
{
	kill_and_reuse(" --cuda");
}

Test(kvcache, survives_a_prefill_that_is_killed_at_full_speed)
{
	start_decode("");
	program_start(&prefill, PREFILL " --requests 1000000", port);
	await_printed(&decode, "request 1: layer 0 has landed\n");
	program_kill(&prefill);
	program_start(&other, PREFILL, port);
	assert_finishes(&other, VERIFIED);
	program_stop(&decode, SIGTERM);
}

Test(kvcache, forgets_a_request_whose_prefill_is_killed_while_it_waits)
{
	start_decode("");
	hold_midway(" --requests 2");
	queue_another("");
	program_kill(&other);
	await_printed(&decode, "its prefill process is gone; 0 pages are free\n");
	close(keyboard);
	assert_finishes(&prefill, "request 2: " VERIFIED);
	program_stop(&decode, SIGTERM);
}

Test(kvcache, drain_finishes_the_requests_that_it_has_and_takes_no_more)
{
	start_decode("");
	hold_midway(" --requests 2");
	int other_keyboard = attach_keyboard();
	queue_another(" --step");
	start_drain(&decode);

	close(keyboard);
	program_wait(&prefill);
	assert_printed(&prefill, "request 1: " VERIFIED);
	assert_failed(&prefill, 1, "shutting down");
	close(other_keyboard);
	assert_finishes(&other, VERIFIED);
	assert_finishes(&decode, "drained\n");
}

Test(kvcache, drain_drops_a_prefill_that_outlasts_its_deadline)
{
	start_decode(" --drain-seconds 0");
	hold_midway("");
	program_stop(&decode, SIGTERM);
	assert_printed(&decode, "dropping the clients that remain\n");
	program_kill(&prefill);
}

Test(kvcache, prefill_says_what_does_not_fit_the_pool)
{
	start_decode("");
	program_run(&prefill, PREFILL " --pages 2001", port);
	assert_failed(&prefill, 2, "the server has 2000 pages");
	program_run(&prefill, PREFILL " --cancel-after 4", port);
	assert_failed(&prefill, 2, "4 layers");
	program_stop(&decode, SIGTERM);
}

Test(kvcache, names_a_missing_driver)
{
	if (dlopen("libcuda.so.1", RTLD_LAZY))
		cr_skip_test("libcuda.so.1 is installed");
	program_run(&decode, "KVCACHE_DECODE 127.0.0.1:0 --cuda");
	assert_failed(&decode, 1, "libcuda.so.1");
	assert_failed(&decode, 1, "Leave out --cuda");
}

static void keep_key(void *key, const fabrt_message_t *message)
{
	*(fabrt_key_t *)key = ((const struct assignment *)message->data)->key;
	fabrt_stop(message->rt);
}

static void ask(struct direct direct, uint32_t id, struct future *call)
{
	struct transfer_request asked = {.id = htole32(id), .page_count = htole32(2000)};

	submitted(fabrt_call(direct.rt, direct.server, KV_TRANSFER, &asked, sizeof asked,
			     reply_into(call, NULL, 0)));
}

Test(kvcache, decode_notices_wrong_bytes_and_a_cancel_in_the_queue)
{
	struct future granted, queued;
	fabrt_key_t key;

	start_decode("");
	struct direct direct = direct_open(port);
	assert_refuses(direct, KV_TRANSFER, NULL, 0, "ask for 1 to 2000 pages");
	fabrt_serve(direct.rt, KV_ASSIGN, keep_key, &key);
	ask(direct, 1, &granted);
	ask(direct, 2, &queued);
	fabrt_run(direct.rt);

	fabrt_cancel(direct.rt, queued.ticket);
	await_status(direct.rt, &queued);
	assert_refuses(direct, KV_TRANSFER, NULL, 0, "pages");
	await_printed(&decode, "request 2: cancelled; 0 pages are free\n");

	fabrt_op_t notify = {.flags = FABRT_NOTIFY, .notify = layer_notification(1, 0)};
	submitted(fabrt_write(direct.rt, direct.server, "junk", 4, &key, 0, &notify));
	assert_refused(direct, &granted, "wrong bytes");
	fabrt_close(direct.rt);
	program_stop(&decode, SIGTERM);
	assert_printed(&decode, "wrong bytes; 2000 pages are free\n");
}
