/* fabrt info, on this host's tcp and on the strict provider's profiles. */
#include "json.h"
#include "standins.h"

#include <criterion/criterion.h>
#include <rdma/fabric.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static struct program info;

static void leave_the_choice_open(void)
{
	unsetenv("FABRT_PROVIDER");
}

TestSuite(info, .init = leave_the_choice_open);

static void run_json(const char *settings)
{
	program_run(&info, "TOOL info --json -o '%s'", settings);
	flatten_output(&info);
}

Test(info, is_listed_and_has_help)
{
	program_run(&info, "TOOL --help");
	assert_printed(&info, "  info");
	program_run(&info, "TOOL info --help");
	assert_succeeded(&info);
	assert_printed(&info, "Usage: fabrt info");
}

Test(info, refuses_bad_arguments)
{
	program_run(&info, "TOOL info provider=tcp");
	assert_failed(&info, 2, "settings go after -o");
	program_run(&info, "TOOL info --jason");
	assert_failed(&info, 2, "fabrt info --help");
	program_run(&info, "TOOL info -o");
	assert_failed(&info, 2, "-o needs a value");
}

Test(info, describes_tcp_for_people)
{
	program_run(&info, "TOOL info -o 'provider=tcp nics=lo reactor=epoll'");
	assert_succeeded(&info);
	assert_printed(&info, "io_uring           passed over: the settings leave it out");
	assert_printed(&info, "tcp (msg)          usable, and preferred\n"
			      "      writes and reads  native from 256 KiB");
	assert_printed(&info, "device memory     emulated");
	assert_printed(&info, "NIC               lo\n");
	assert_printed(&info, "set provider=shm");
}

Test(info, shows_whether_the_local_rail_would_be_used)
{
	program_run(&info, "TOOL info");
	assert_printed(&info, "local (msg)        usable, and preferred for peers on this host\n");
	assert_printed(&info, "tcp (msg)          usable, and preferred\n");
	program_run(&info, "TOOL info -o provider=tcp");
	assert_printed(&info, "local (msg)        passed over: the settings leave it out");
	run_json("provider=local");
	assert_succeeded(&info);
	assert_field(&info, "providers.local/msg.native_rma=true");
	assert_field(&info, "providers.tcp/msg.usable=false");
}

Test(info, names_the_libfabric_that_is_loaded)
{
	run_json("provider=tcp");
	assert_succeeded(&info);
	assert_field(&info, "ok=true");
	assert_field(&info, "error=null");
	assert_field(&info, "versions.libfabric=\"%u.%u\"", FI_MAJOR(fi_version()),
		     FI_MINOR(fi_version()));
	assert_field(&info, "reactors.epoll.usable=true");
}

Test(info, gives_the_limits_of_its_process)
{
	cr_assert_eq(setrlimit(RLIMIT_NOFILE, &(struct rlimit){200, 300}), 0);
	cr_assert_eq(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){32 << 10, 64 << 10}), 0);
	setenv("STRICT_PROFILE", "verbs", 1);
	program_run(&info, "TOOL info");
	assert_printed(&info, "200 (hard limit: 300)");
	assert_printed(&info, "32 KiB (hard limit: 64 KiB); a region counts once for each rail");
	run_json("");
	assert_field(&info, "limits.open_files.soft=200\n");
	assert_field(&info, "limits.memlock.hard=65536\n");
}

Test(info, knows_each_profile)
{
	static const struct {
		const char *profile, *endpoint, *rma, *wake;
	} cases[] = {
		{"efa", "rdm", "true", "false"},    {"efa-direct", "rdm", "true", "true"},
		{"verbs", "msg", "true", "true"},   {"cxi", "rdm", "true", "true"},
		{"plain", "rdm", "false", "false"},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		char path[64];

		snprintf(path, sizeof path, "providers.%s/%s", cases[i].profile, cases[i].endpoint);
		setenv("STRICT_PROFILE", cases[i].profile, 1);
		setenv("FABRT_PROVIDER", cases[i].profile, 1);
		run_json("");
		assert_succeeded(&info);
		assert_field(&info, "%s.usable=true", path);
		assert_field(&info, "%s.native_rma=%s", path, cases[i].rma);
		assert_field(&info, "%s.pins=%s", path, cases[i].rma);
		assert_field(&info, "%s.native_wake=%s", path, cases[i].wake);
		assert_field(&info, "%s.native_devices=false", path);
		assert_field(&info, "%s.why_staged=\"%s", path,
			     strcmp(cases[i].rma, "true") == 0 ? "libfabric does not offer FI_HMEM"
							       : "the provider does no RDMA");
	}
}

Test(info, lists_an_rdma_provider_and_its_nics_before_tcp)
{
	setenv("STRICT_PROFILE", "efa", 1);
	setenv("STRICT_HMEM", "1", 1);
	setenv("STRICT_PCI", "0000:10:00.0,0000:a0:1b.0", 1);
	run_json("");
	assert_field(&info, "providers.efa/rdm.native_devices=true");
	assert_field(&info, "providers.efa/rdm.nics.rdmap0.pci=\"0000:10:00.0\"");
	cr_assert_lt(assert_field(&info, "providers.efa/rdm.nics.rdmap1.pci=\"0000:a0:1b.0\""),
		     assert_field(&info, "providers.tcp/msg.usable=true"));
	assert_field(&info, "providers.efa-direct/rdm.why=\"provider=auto does not choose it");
}

Test(info, sees_through_an_efa_that_emulates_its_rma)
{
	setenv("STRICT_PROFILE", "efa", 1);
	setenv("STRICT_EMULATED_RMA", "1", 1);
	run_json("provider=efa");
	assert_field(&info, "providers.efa/rdm.native_rma=false");
	assert_field(&info, "providers.efa/rdm.native_from=null");
}

Test(info, follows_the_rma_setting)
{
	run_json("provider=tcp rma=emulated");
	assert_field(&info, "providers.tcp/msg.native_rma=false");
	run_json("provider=tcp rma=native");
	assert_field(&info, "providers.tcp/msg.native_from=1\n");
}

Test(info, says_what_would_do_when_a_provider_is_missing)
{
	program_run(&info, "TOOL info -o provider=nonesuch");
	assert_failed(&info, 1, "no provider 'nonesuch'");
	assert_printed(&info, "set provider=tcp endpoint=msg");
	assert_printed(&info, "memlock");
}

Test(info, blames_a_filter_in_the_environment)
{
	setenv("FI_PROVIDER", "shm", 1);
	run_json("provider=tcp");
	assert_failed(&info, 1, "under FI_PROVIDER=shm");
	assert_field(&info, "ok=false");
	assert_field(&info, "providers.tcp/msg.usable=false");
	assert_field(&info, "environment.FI_PROVIDER=\"shm\"");
}

Test(info, falls_back_to_the_socket_rail_under_a_filter_in_the_environment)
{
	setenv("FI_PROVIDER", "shm", 1);
	run_json("provider=auto");
	assert_field(&info, "ok=true");
	assert_field(&info, "providers.tcp/msg.usable=false");
	assert_field(&info, "providers.socket/msg.usable=true");
	assert_field(&info, "providers.socket/msg.native_rma=false");
}

Test(info, lists_the_nics_when_one_is_misnamed)
{
	setenv("STRICT_PROFILE", "efa", 1);
	program_run(&info, "TOOL info -o 'provider=efa nics=rdmap7'");
	assert_failed(&info, 1, "rdmap7");
	assert_printed(&info, "the NICs are rdmap0");
}

Test(info, quotes_any_bad_setting_as_valid_json)
{
	run_json("spin_us=a\"\\\xc3\xa9\xff\xed\xa0\x80\xc3");
	assert_failed(&info, 1, "spin_us");
	assert_field(&info, "error=\"spin_us is 'a\\\"\\\\\\u00e9\\ufffd");
	assert_field(&info, "versions.fabrt=\"");
}

Test(info, shows_the_settings_in_effect_and_where_each_comes_from)
{
	setenv("FABRT_PEER_TIMEOUT_MS", "3s", 1);
	program_run(&info, "TOOL info -o 'provider=tcp peer_timeout_ms=7 queue_bytes=0.5G'");
	assert_printed(&info, "peer_timeout_ms    3000, from the environment\n");
	assert_printed(&info, "queue_bytes        512MiB, from the options\n");
	assert_printed(&info, "rails              auto\n");
	assert_printed(&info, "secret             (not set)\n");
	run_json("provider=tcp secret=hush env=0");
	assert_field(&info, "settings.peer_timeout_ms.value=\"10000\"");
	assert_field(&info, "settings.peer_timeout_ms.source=\"default\"");
	assert_field(&info, "settings.secret.value=\"(withheld)\"");
	assert_field(&info, "ignored_variables.FABRT_PEER_TIMEOUT_MS=\"the settings have env=0\"");
}

Test(info, flags_a_variable_that_is_no_setting)
{
	setenv("FABRT_SPIN", "0", 1);
	setenv("FABRT_SPIN_US", "0", 1);
	program_run(&info, "TOOL info -o provider=tcp");
	assert_succeeded(&info);
	assert_printed(&info, "FABRT_SPIN=0  (ignored: fabrt reads no such variable)\n");
	assert_printed(&info, "FABRT_SPIN_US=0\n");
	run_json("rma=sometimes");
	assert_failed(&info, 1, "rma is 'sometimes'");
	assert_field(&info, "ignored_variables.FABRT_SPIN=");
}

Test(info, never_shows_a_secret)
{
	setenv("FABRT_SECRET", "hush-hush", 1);
	setenv("FABRT_OPTIONS", "secret=hush-hush", 1);
	setenv("FABRT_NOTE", "two\nlines", 1);
	program_run(&info, "TOOL info -o provider=tcp");
	assert_printed(&info, "FABRT_SECRET=(withheld)");
	cr_assert_null(strstr(info.out, "hush"));
	run_json("provider=tcp");
	assert_field(&info, "environment.FABRT_NOTE=\"two\\nlines\"");
	cr_assert_null(strstr(info.out, "hush"));
}

Test(info, says_why_cuda_does_not_start_and_that_it_has_looked_for_no_gaudi)
{
	use_standins();
	setenv("STANDIN_NO_GPU", "1", 1);
	program_run(&info, "TOOL info -o provider=tcp");
	assert_succeeded(&info);
	assert_printed(&info,
		       "passed over: cuInit failed with status 100 (CUDA_ERROR_NO_DEVICE)\n");
	assert_printed(&info, "not checked: only libSynapse.so has been found");
}
