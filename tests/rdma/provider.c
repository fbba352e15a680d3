/* What fabrt has to work around in libfabric's verbs provider. */
#include "../rails/log.h"
#include "../rails/rails.h"

#include "cabling.h"

static const char *output_of(const char *script)
{
	struct program shell = {0};

	cr_assert(is_in_rdma_guest(), "this scenario would change the host's network");
	program_run(&shell, "sh -ec '%s'", script);
	assert_succeeded(&shell);
	return text_new("%s", shell.out);
}

/* The kernel's list is read between two turns. A resolution that blocked the loop would have ended
 * by then. */
static bool connect_leaves_a_resolution_running(void)
{
	fabrt_peer_t peer = connect_now(pair.rt, pair.target->address);
	bool is_running = strstr(output_of("rdma resource show cm_id"), "ADDR_QUERY");

	assert_echoes(pair.rt, peer);
	if (!is_running) /* This peer's retries would slow down the next attempt. */
		assert_ok(fabrt_disconnect(pair.rt, peer));
	return is_running;
}

Scenario(provider, a_nic_that_does_not_answer_does_not_block_the_loop)
{
	pair_open_cabled("peer_timeout_ms=60000");
	warm_up(); /* No link of this peer is still being opened when the address goes. */
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0);
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	output_of("ip address delete 10.0.1.2/24 dev far1; ip neighbour flush dev near1");
	for (int attempts = 1; !connect_leaves_a_resolution_running(); attempts++)
		assert_at_most(attempts, 10);
}

/* Soft-RoCE refuses the first sizes that a rail tries for its completion queue. */
Scenario(provider, opening_and_closing_a_runtime_leaks_no_fd)
{
	size_t fds;

	runtime_close(runtime_open(""));
	fds = count_fds("");
	runtime_close(runtime_open(""));
	assert_equal(count_fds(""), fds);
}

/* Seven receive queues of this size are exactly soft-RoCE's largest completion queue. */
Scenario(provider, links_can_send_however_long_their_receive_queues_are)
{
	set_knob("FI_VERBS_RX_SIZE", 4681);
	pair_open_with("nics=rxe0", "nics=rxe0");
	for (int peers = 1; peers < 9; peers++)
		assert_echoes(pair.rt, connect_now(pair.rt, pair.target->address));
}

Scenario(provider, a_queue_of_rxm_that_is_too_large_fails_with_the_remedy)
{
	fabrt_t *rt;

	assert_ok(unsetenv("FI_UNIVERSE_SIZE"));
	assert_status(fabrt_open(&rt, "endpoint=rdm"), -EINVAL);
	assert_says(fabrt_error(), "set FI_UNIVERSE_SIZE=64");
}

static const char *log_of_opening_rxm(void)
{
	struct capture capture = capture_begin();

	runtime_close(runtime_open("endpoint=rdm nics=rxe0 log=warn"));
	return capture_end(capture);
}

Scenario(provider, rxm_without_a_shared_receive_queue_gets_a_warning)
{
	set_knob("FI_UNIVERSE_SIZE", 16);
	set_knob("FI_OFI_RXM_MSG_RX_SIZE", 128);
	assert_ok(unsetenv("FI_OFI_RXM_USE_SRX"));
	assert_says(log_of_opening_rxm(), "set FI_OFI_RXM_USE_SRX=1");
	set_knob("FI_OFI_RXM_USE_SRX", 1);
	cr_assert_str_eq(log_of_opening_rxm(), "");
}

/* The server takes no turn after the disconnect, except the one that sends its message. */
Scenario(provider, rxm_closes_with_a_message_unread)
{
	const char *settings = "endpoint=rdm nics=rxe0 peer_timeout_ms=120000";
	fabrt_t *server, *client;
	fabrt_peer_t peer;
	int port;

	set_knob("FI_UNIVERSE_SIZE", 16);
	server = runtime_open(settings);
	client = runtime_open(settings);
	port = fabrt_listen(server, "127.0.0.1:0");
	peer = connect_now(client, text_new("127.0.0.1:%d", port));
	assert_echoes(client, peer);
	assert_ok(fabrt_disconnect(client, peer));
	while (journal_count(events_of(client), FABRT_EVENT_PEER_DOWN) == 0)
		assert_at_least(fabrt_step(client, 1), 0);

	peer = await_item(events_of(server), FABRT_EVENT_PEER_UP, 0)->peer;
	assert_ok(fabrt_send(server, peer, METHOD_ECHO, "late", 4, NULL));
	assert_at_least(fabrt_step(server, 0), 0);
	usleep(QUIET_MS * 1000);
	runtime_close(client);
}
