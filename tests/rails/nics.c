/* Which of a host's NICs a runtime uses, and on which virtual network. */
#include <fabrt/info.h>
#include <rdma/fabric.h>

#include "rails.h"

static void note_nic(void *arg, const fabrt_finding_t *finding)
{
	const char **text = arg;

	if (finding->kind == FABRT_FOUND_NIC)
		*text = text_new("%s%s: %s\n", *text, finding->name,
				 finding->status ? finding->detail : "usable");
}

static const char *survey_of_nics(void)
{
	const char *text = "";

	assert_ok(fabrt_survey("provider=verbs", note_nic, (void *)&text));
	return text;
}

/* Returns the log of a runtime's start. */
static const char *assert_opens_rails(const char *settings, unsigned count)
{
	struct capture capture = capture_begin();
	fabrt_t *rt = runtime_open(on_profile(text_new("log=warn %s", settings)));
	const char *log = capture_end(capture);

	assert_equal(count_rails(rt), count);
	runtime_close(rt);
	return log;
}

/* See knobs_port in the strict provider. */
static void use_ports(const char *ports)
{
	use_profile("verbs");
	nics_new((unsigned)strlen(ports));
	assert_ok(setenv("STRICT_PORTS", ports, 1));
}

Scenario(nics, one_on_ethernet_without_an_ip_address_is_not_usable)
{
	fabrt_t *rt;

	use_ports("eE");
	assert_says(survey_of_nics(), "mlx5_0: usable\nmlx5_1: it has no IP address");
	assert_says(assert_opens_rails("", 1), "passing over mlx5_1, which has no IP address");
	assert_status(fabrt_open(&rt, "provider=verbs endpoint=msg nics=mlx5_1"), -ENODEV);
	assert_says(fabrt_error(), "mlx5_1 has no IP address");

	use_ports("EE");
	cr_assert_str_eq(survey_of_nics(), "");
	assert_status(fabrt_open(&rt, "provider=verbs endpoint=msg"), -ENODEV);
	assert_says(fabrt_error(), "mlx5_0 has no IP address");
}

Scenario(nics, infiniband_is_preferred_to_ethernet_unless_nics_names_both)
{
	use_ports("eii");
	assert_says(survey_of_nics(), "mlx5_1: usable\nmlx5_2: usable\nmlx5_0: it is on Ethernet");
	assert_says(assert_opens_rails("", 2), "passing over mlx5_0, which is on Ethernet");
	cr_assert_str_eq(assert_opens_rails("nics=mlx5_0+mlx5_1+mlx5_2", 3), "");
}

Scenario(nics, infiniband_ports_without_ipoib_are_reported_when_ethernet_is_used)
{
	use_ports("IeI");
	assert_says(survey_of_nics(), "mlx5_1: usable\nmlx5_0: it has no IP address");
	assert_says(assert_opens_rails("", 1), "passing over mlx5_2, which has no IP address");
}

/* Slurm gives each job step its own VNI, and then one for the whole job. */
static void prepare_two_job_steps(const char *settings)
{
	struct target *target;

	remote_nic = nics_new(2);
	assert_ok(setenv("SLINGSHOT_VNIS", "1001,4000", 1));
	target = target_spawn("127.0.0.1:0", on_profile(settings));
	local_nic = nics_new(2);
	assert_ok(setenv("SLINGSHOT_VNIS", "1002,4000", 1));
	pair_form(runtime_open(on_profile(settings)), target);
}

Scenario(nics, job_steps_reach_each_other_on_cxi_only_with_a_common_vni)
{
	struct outcome *connected = outcome_new();

	use_profile("cxi");
	prepare_two_job_steps("peer_timeout_ms=1000");
	assert_ok(fabrt_connect(pair.rt, pair.target->address, &pair.peer, &connected->op));
	turn_until(connected->calls > 0);
	cr_assert_lt(connected->result.status, 0);

	prepare_two_job_steps("vni=4000");
	pair.peer = connect_now(pair.rt, pair.target->address);
	warm_up();
	assert_moves_data();
}

Scenario(nics, cxi_warns_if_its_frames_would_not_be_eager)
{
	const char *log;

	use_profile("cxi");
	nics_new(1);
	log = assert_opens_rails("", 1);
	if (fi_version() < FI_VERSION(2, 2))
		assert_says(log, "set FI_CXI_RDZV_THRESHOLD=16384");
	else
		cr_assert_str_eq(log, "");
	set_knob("FI_CXI_RDZV_THRESHOLD", 16384);
	cr_assert_str_eq(assert_opens_rails("", 1), "");
}

Scenario(nics, a_named_provider_reports_each_shortage_that_stops_a_registration)
{
	static const int shortages[] = {ENOMEM, EMFILE, ENFILE, ENOBUFS};
	fabrt_region_t region = {.addr = buffer_new(MIB), .len = MIB, .access = ALL_RIGHTS};
	struct strict_nic *nic;
	fabrt_mem_t mem;
	fabrt_t *rt;

	use_profile("verbs");
	nic = nics_new(1);
	rt = runtime_open(on_profile(""));
	for (size_t i = 0; i < LENGTH(shortages); i++) {
		nic->pin_error = shortages[i];
		assert_status(fabrt_register(rt, &region, &mem), -shortages[i]);
	}
	nic->pin_error = 0;
	assert_ok(fabrt_register(rt, &region, &mem));
}
