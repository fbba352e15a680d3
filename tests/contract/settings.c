/* fabrt_open: its options, and the environment. */
#include <stdlib.h>

#include "harness.h"

static void forget_the_variant(void)
{
	unsetenv("FABRT_PROVIDER");
	unsetenv("FABRT_ENDPOINT");
	unsetenv("FABRT_RAILS");
	unsetenv("FABRT_RMA");
	unsetenv("FABRT_REACTOR");
}

static void assert_opens(const char *options)
{
	in_case("options \"%s\"", options ? options : "(null)");
	runtime_close(runtime_open(options));
}

static void assert_refused(const char *options, int status, const char *named)
{
	fabrt_t *rt = (fabrt_t *)&rt;

	in_case("options \"%s\"", options);
	assert_status(fabrt_open(&rt, options), status);
	cr_assert_null(rt);
	cr_assert(strstr(fabrt_error(), named), "\"%s\" does not name %s", fabrt_error(), named);
	cr_assert_null(strchr(fabrt_error(), '\n'));
}

/* How many operations a runtime with these options queues for a peer. */
static size_t queue_ops_of(const char *options)
{
	fabrt_t *rt;
	fabrt_peer_t peer;
	size_t queued = 0;

	in_case("options \"%s\"", options);
	rt = runtime_open(options);
	peer = connect_now(rt, text_new("127.0.0.1:%d", fabrt_listen(rt, "127.0.0.1:0")));
	while (queued < 100 && fabrt_send(rt, peer, METHOD_ECHO, NULL, 0, NULL) == 0)
		queued++;
	runtime_close(rt);
	return queued;
}

Scenario(settings, every_spelling_means_the_same)
{
	static const char *const spellings[] = {
		"queue_ops=7",
		"spin_us=0 queue_ops=7",
		"spin_us=0,queue_ops=7",
		"\tspin_us = 0 ,\n queue_ops =7, ",
		"QUEUE_Ops= 7 Rma=EMULATED Provider=TCP",
		"queue_ops=\"7\" secret=\"spaces, commas and queue_ops=9\"",
	};

	for (size_t i = 0; i < LENGTH(spellings); i++)
		assert_equal(queue_ops_of(spellings[i]), 7);
}

Scenario(settings, ordinary_forms_of_values_are_accepted)
{
	forget_the_variant();
	assert_opens("peer_timeout_ms=10s spin_us=1ms max_poll_us=2 ms log=warning");
	assert_opens("queue_bytes=64 MiB buffer_bytes=64MB rails=auto rail_port=auto");
	assert_equal(queue_ops_of("queue_bytes=64 Mi queue_ops=0.02k peer_timeout_ms=1 min"), 20);
}

struct lookup {
	const char *key, *value;
};

static void find_setting(void *arg, const fabrt_finding_t *finding)
{
	struct lookup *lookup = arg;

	if (finding->kind == FABRT_FOUND_SETTING && !strcmp(finding->name, lookup->key))
		lookup->value = text_new("%s", finding->value);
}

Scenario(settings, no_variable_takes_the_progress_thread_away)
{
	struct lookup lookup = {.key = "progress"};

	setenv("FABRT_PROGRESS", "caller", 1);
	assert_ok(fabrt_survey("progress=thread", find_setting, &lookup));
	cr_assert_str_eq(lookup.value, "thread");
	setenv("FABRT_PROGRESS", "thread", 1);
	assert_ok(fabrt_survey("progress=caller", find_setting, &lookup));
	cr_assert_str_eq(lookup.value, "thread");
}

Scenario(settings, a_survey_tells_what_each_form_of_a_value_means)
{
	static const struct {
		const char *key, *written, *meant;
	} cases[] = {
		{"queue_bytes", "64k", "64KiB"},
		{"queue_bytes", "64Mi", "64MiB"},
		{"queue_bytes", "64 MiB", "64MiB"},
		{"queue_bytes", "'1.5 gib'", "1536MiB"},
		{"queue_bytes", "64MB", "62500KiB"},
		{"queue_bytes", "1.1kB", "1100"},
		{"queue_bytes", "010B", "10"},
		{"buffer_bytes", "1T", "1024GiB"},
		{"peer_timeout_ms", "250", "250"},
		{"peer_timeout_ms", "500ms", "500"},
		{"peer_timeout_ms", "10s", "10000"},
		{"peer_timeout_ms", "0.29 S", "290"},
		{"peer_timeout_ms", "2m", "120000"},
		{"peer_timeout_ms", "1h", "3600000"},
		{"spin_us", "1ms", "1000"},
		{"spin_us", "50\u00b5s", "50"},
		{"spin_us", "4294967295", "4294967295"},
		{"queue_ops", "64k", "64000"},
		{"queue_ops", "64Ki", "65536"},
		{"log", "WARNING", "warn"},
		{"log", "none", "off"},
		{"rails", "auto", "auto"},
		{"rail_port", "auto", "any"},
		{"reuse_port", "Yes", "1"},
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct lookup lookup = {cases[i].key, "not reported"};
		const char *options =
			text_new("%s=%s env=0 provider=local", cases[i].key, cases[i].written);

		assert_ok(fabrt_survey(options, find_setting, &lookup));
		cr_assert_str_eq(lookup.value, cases[i].meant, "%s: %s", options, lookup.value);
	}
}

Scenario(settings, none_are_needed_and_the_documented_ones_are_known)
{
	forget_the_variant();
	assert_opens(NULL);
	assert_opens("");
	assert_opens(" , ");
	assert_opens("rail_port=any");
	assert_opens("provider=auto endpoint=auto rma=auto mem_kind=auto reactor=auto");
	assert_opens("provider=tcp endpoint=msg rma=native reactor=epoll spin_us=0 reuse_port=1 "
		     "peer_timeout_ms=500 secret=s allow_anyone=1 queue_ops=10 queue_bytes=4096 "
		     "buffer_bytes=96MiB max_requests=10 max_peers=10 log=warn");
}

Scenario(settings, an_unknown_key_or_a_bad_value_is_refused_by_name)
{
	forget_the_variant();
	assert_refused("colour=blue", -EINVAL, "colour");
	assert_refused("spin_us=0 spin=0", -EINVAL, "spin");
	assert_refused("buffer_bytes=0", -EINVAL, "buffer_bytes");
	assert_refused("rma=sometimes", -EINVAL, "rma");
	assert_refused("reactor=select", -EINVAL, "reactor");
	assert_refused("endpoint=dgram", -EINVAL, "endpoint");
	assert_refused("log=loud", -EINVAL, "log");
	assert_refused("reuse_port=2", -EINVAL, "reuse_port");
	assert_refused("rail_port=65536", -EINVAL, "rail_port");
	assert_refused("queue_ops=0", -EINVAL, "queue_ops");
	assert_refused("spin_us=-1", -EINVAL, "spin_us");
	assert_refused("spin_us=12x", -EINVAL, "spin_us");
	assert_refused("spin_us=18446744073709551617", -EINVAL, "spin_us");
	assert_refused("spin_us=1M", -EINVAL, "microseconds");
	assert_refused("peer_timeout_ms=1500us", -EINVAL, "milliseconds");
	assert_refused("peer_timeout_ms=50000h", -EINVAL, "peer_timeout_ms");
	assert_refused("queue_bytes=64 apples", -EINVAL, "apples");
	assert_refused("queue_bytes=10s", -EINVAL, "queue_bytes");
	assert_refused("queue_bytes=inf", -EINVAL, "queue_bytes");
	assert_refused("queue_ops=1.5", -EINVAL, "queue_ops");
	assert_refused("rail_port=7k", -EINVAL, "rail_port");
	assert_refused("spin_us=", -EINVAL, "spin_us");
	assert_refused("spin_us", -EINVAL, "spin_us");
	assert_refused("secret=\"unclosed", -EINVAL, "secret");
	assert_refused("rails=65", -EINVAL, "rails");
	assert_refused("nics=lo+", -EINVAL, "nics");
	assert_refused("nics=lo+lo", -EINVAL, "twice");
	assert_refused("nics=lo+nonesuch", -ENODEV, "nonesuch");
	assert_refused("provider=shm endpoint=msg", -ENODEV, "endpoint");
	assert_refused("provider=nonesuch", -ENODEV, "nonesuch");
	assert_refused(text_new("secret_file=%s.absent", temporary_file("")), -ENOENT, ".absent");
}

Scenario(settings, the_environment_overrides_the_options)
{
	setenv("FABRT_NO_SUCH_SETTING", "is ignored", 1);
	setenv("FABRT_QUEUE_OPS", "5", 1);
	assert_equal(queue_ops_of("queue_ops=7"), 5);
	assert_equal(queue_ops_of(""), 5);

	setenv("FABRT_QUEUE_OPS", "many", 1);
	assert_refused("queue_ops=7", -EINVAL, "FABRT_QUEUE_OPS");
}

Scenario(settings, env_0_ignores_the_environment)
{
	setenv("FABRT_ENV", "production", 1);
	setenv("FABRT_QUEUE_OPS", "5", 1);
	assert_equal(queue_ops_of("queue_ops=7 env=1"), 5);
	setenv("FABRT_RMA", "sometimes", 1);
	setenv("FABRT_SECRET_FILE", "/nonexistent", 1);
	assert_equal(queue_ops_of("queue_ops=7 env=0"), 7);
}
