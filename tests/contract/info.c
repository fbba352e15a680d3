/* The version, surveys, descriptions of peers, and pings. */
#include <stdio.h>

#include "harness.h"

struct tally {
	unsigned libraries, reactors, usable_nics;
	const char *reactor;	  /* the best */
	fabrt_finding_t provider; /* the best or, if none can be used, the first */
};

static void tally_provider(struct tally *tally, const fabrt_finding_t *finding)
{
	if (tally->provider.kind && (tally->provider.status == 0 || finding->status < 0))
		return;
	tally->provider = *finding;
	tally->provider.name = text_new("%s", finding->name);
	tally->provider.detail = text_new("%s", finding->detail);
	tally->provider.endpoint = text_new("%s", finding->endpoint);
}

static void on_finding(void *arg, const fabrt_finding_t *finding)
{
	struct tally *tally = arg;

	assert_status(fabrt_run(NULL),
		      -EINVAL); /* must not change the strings of the earlier result */
	cr_assert(finding->name[0] && finding->version && finding->endpoint && finding->pci);
	assert_equal(finding->detail[0] != '\0', finding->status < 0);
	assert_equal(finding->version[0] != '\0', finding->kind == FABRT_FOUND_LIBRARY);
	tally->libraries += finding->kind == FABRT_FOUND_LIBRARY;
	tally->reactors += finding->kind == FABRT_FOUND_REACTOR;
	tally->usable_nics += finding->kind == FABRT_FOUND_NIC && finding->status == 0;
	if (finding->kind == FABRT_FOUND_REACTOR && finding->status == 0 && !tally->reactor)
		tally->reactor = text_new("%s", finding->name);
	if (finding->kind == FABRT_FOUND_PROVIDER)
		tally_provider(tally, finding);
}

static struct tally survey(const char *options, int status)
{
	struct tally tally = {0};

	assert_status(fabrt_survey(options, on_finding, &tally), status);
	return tally;
}

/* libfabric's layers may follow the name. */
static void assert_is_the_variant(const char *provider, const char *endpoint)
{
	const char *name = text_new("%.*s", (int)strcspn(provider, ";"), provider);

	cr_assert(rails_are_local() ? strstr(name, "local") == name : provider_is(name), "%s",
		  provider);
	cr_assert_str_eq(endpoint, rails_are_connectionless() ? "rdm" : "msg");
}

Scenario(info, the_version_is_that_of_the_headers)
{
	cr_assert_str_eq(fabrt_version(), text_new("%d.%d.%d", FABRT_VERSION_MAJOR,
						   FABRT_VERSION_MINOR, FABRT_VERSION_PATCH));
}

Scenario(info, a_survey_tells_what_is_native)
{
	struct tally tally = survey(NULL, 0);
	bool has_rma = transfer_is_native(LARGE, true);

	assert_ok(tally.provider.status);
	assert_is_the_variant(tally.provider.name, tally.provider.endpoint);
	assert_equal(!!(tally.provider.native & FABRT_NATIVE_RMA), has_rma);
	assert_equal(!(tally.provider.native & FABRT_NATIVE_WAKE), rails_are_polled());
	assert_equal(tally.provider.pins, has_rma && rails_are_on_nics());
	if (has_rma)
		cr_assert(transfer_is_native(tally.provider.native_from, true));
	if (rails_are_on_nics())
		assert_equal(tally.usable_nics, rail_count());
}

Scenario(info, a_survey_leaves_no_fd_open_and_a_runtime_at_work)
{
	pair_open();
	survey(NULL, 0);
	assert_echoes(pair.rt, pair.peer);
	runtime_close(pair.rt);

	size_t fds = count_fds("");
	survey(NULL, 0);
	assert_equal(count_fds(""), fds);
}

Scenario(info, a_survey_says_why_no_provider_will_do)
{
	unsetenv("FABRT_PROVIDER");
	struct tally tally = survey("provider=nonesuch", 0);

	assert_status(tally.provider.status, -ENODEV);
	cr_assert_str_eq(tally.provider.name, "nonesuch");
	cr_assert(strstr(tally.provider.detail, "no provider 'nonesuch'"));
}

Scenario(info, a_survey_with_bad_settings_still_has_the_versions)
{
	struct tally tally = survey("spin_us=often", -EINVAL);

	cr_assert(strstr(fabrt_error(), "often"));
	assert_at_least(tally.libraries, 2);
	assert_equal(tally.provider.kind, 0);
	assert_status(fabrt_survey(NULL, NULL, NULL), -EINVAL);
}

Scenario(info, a_survey_notices_that_io_uring_is_forbidden)
{
	unsetenv("FABRT_REACTOR");
	cr_assert_str_eq(survey(NULL, 0).reactor, io_uring_is_allowed() ? "io_uring" : "epoll");
	forbid_io_uring();
	cr_assert_str_eq(survey(NULL, 0).reactor, "epoll");

	struct tally tally = survey("reactor=io_uring", -EPERM);
	assert_equal(tally.reactors, 2);
	cr_assert_null(tally.reactor);
}

static void check_connection(void *calls, const fabrt_connection_t *connection)
{
	/* Under provider=auto the guest's two RDMA rails open before the local rail. */
	size_t first_rail = provider_is("auto") && is_in_rdma_guest() ? 2 : 0;

	++*(unsigned *)calls;
	assert_is_the_variant(connection->provider, connection->endpoint);
	assert_equal(connection->rail_count, rail_count());
	assert_equal(connection->far_rail_count, rail_count());
	for (size_t i = 0; i < connection->rail_count; i++)
		assert_equal(connection->rails[i], first_rail + i);
	check_between(SOURCE_LINE(link_count), connection->link_count, 1, rail_count());
}

Scenario(info, a_peer_is_described_while_it_is_up)
{
	struct outcome *connected = outcome_new();
	unsigned calls = 0;

	progress_only_in_steps();
	inject_no_errors();
	pair_prepare(NULL, NULL);
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	assert_status(fabrt_peer_describe(pair.rt, pair.peer, check_connection, &calls),
		      -EINPROGRESS);
	assert_ends(connected, 0);
	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, check_connection, &calls));
	assert_status(fabrt_peer_describe(pair.rt, pair.peer, NULL, NULL), -EINVAL);
	assert_status(fabrt_peer_describe(NULL, pair.peer, check_connection, &calls), -EINVAL);
	assert_ok(fabrt_disconnect(pair.rt, pair.peer));
	assert_status(fabrt_peer_describe(pair.rt, pair.peer, check_connection, &calls), -ENOTCONN);
	assert_equal(calls, 1);
}

Scenario(info, the_side_that_listened_describes_its_peer_too)
{
	unsigned calls = 0;

	inject_no_errors();
	fabrt_t *server = runtime_open(NULL);
	connect_now(runtime_open(NULL),
		    text_new("127.0.0.1:%d", fabrt_listen(server, "127.0.0.1:0")));
	fabrt_peer_t client = await_item(events_of(server), FABRT_EVENT_PEER_UP, 0)->peer;
	assert_ok(fabrt_peer_describe(server, client, check_connection, &calls));
	assert_equal(calls, 1);
}

static struct outcome *start_ping(void)
{
	struct outcome *pinged = outcome_new();

	assert_ok(fabrt_ping(pair.rt, pair.peer, &pinged->op));
	return pinged;
}

Scenario(ping, leaves_no_trace_at_the_target)
{
	pair_open();
	await_item(pair.target_journal, FABRT_EVENT_PEER_UP, 0);
	assert_ends(start_ping(), 0);
	assert_ok(fabrt_ping(pair.rt, pair.peer, NULL));
	assert_ok(flush_now());
	assert_equal(journal_count_besides_rails(pair.target_journal), 1);
	assert_equal(journal_count(pair.events, FABRT_EVENT_ERROR), 0);
}

Scenario(ping, is_answered_behind_earlier_sends)
{
	pair_open();
	struct outcome *sent = start_send(METHOD_NOTE, pattern_new(LARGE, 1), LARGE);
	assert_ends(start_ping(), 0);
	assert_equal(journal_count(pair.target_journal, ITEM_MESSAGE), 1);
	assert_ends(sent, 0);
}

Scenario(ping, is_not_answered_while_the_target_is_stopped)
{
	struct outcome *hasty = outcome_new();

	pair_open();
	assert_ends(start_ping(), 0);
	target_stop(pair.target);
	struct outcome *patient = start_ping();
	hasty->op.timeout_ms = 50;
	assert_ok(fabrt_ping(pair.rt, pair.peer, &hasty->op));
	assert_ends(hasty, -ETIMEDOUT);
	assert_equal(patient->calls, 0);
	target_resume(pair.target);
	assert_ends(patient, 0);
}

Scenario(ping, fails_with_a_peer_that_has_another_secret)
{
	progress_only_in_steps();
	pair_prepare("secret=one", "secret=another");
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, NULL));
	assert_ends(start_ping(), -EACCES);
	assert_status(fabrt_ping(pair.rt, pair.peer, never()), -ENOTCONN);
}

Scenario(ping, refuses_bad_arguments)
{
	fabrt_op_t notifying = *never();

	pair_open();
	notifying.flags = FABRT_NOTIFY;
	assert_status(fabrt_ping(pair.rt, pair.peer, &notifying), -EINVAL);
	assert_status(fabrt_ping(NULL, pair.peer, never()), -EINVAL);
	assert_status(fabrt_ping(pair.rt, (fabrt_peer_t){0}, never()), -ENOTCONN);
}
