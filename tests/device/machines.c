/* Devices and allocations of other sorts, on the direct path and the staged one. */
#include <dlfcn.h>
#include <fabrt/info.h>

#include "../rails/log.h"
#include "rig/pairings.h"

#define LEN (300 * KIB + 5)

static void open_machine(struct standin_board machine)
{
	sides_open();
	memcpy(boards[LOCAL], &machine, sizeof(machine));
	memcpy(boards[REMOTE], &machine, sizeof(machine));
}

static void assert_kind_moves(enum kind kind, bool direct)
{
	pairings_make((enum kind[]){HOST, kind}, 2, LEN);
	each_pairing(pairing) if (pairing->local->kind == kind || pairing->remote->kind == kind)
		assert_moves_by(pairing, LEN, direct);
}

Scenario(machines, each_cuda_allocation_is_reached_in_its_own_context)
{
	static const enum kind kinds[] = {CUDA, CUDA_SECOND_DEVICE, CUDA_OWN_CONTEXT, CUDA_MANAGED,
					  CUDA_PINNED_HOST};

	sides_open();
	pairings_make(kinds, LENGTH(kinds), LEN);
	each_pairing(pairing) assert_moves_by(pairing, LEN,
					      goes_direct(pairing->local->kind) &&
						      goes_direct(pairing->remote->kind));
}

Scenario(machines, a_context_may_be_destroyed_once_its_region_is_deregistered)
{
	sides_open();
	for (size_t round = 1; round <= 2; round++) {
		pairings_make((enum kind[]){CUDA_OWN_CONTEXT}, 1, LEN);
		each_pairing(pairing) assert_moves(pairing, LEN);
		mr_start_deregister(pairings[0].remote);
		turn_until(shared->deregistered == round);
	}
}

Scenario(machines, memory_from_the_virtual_memory_api_has_no_context)
{
	open_machine((struct standin_board){.cuda_allocates_vmm = true});
	assert_kind_moves(CUDA_SECOND_DEVICE, goes_direct(CUDA));
}

Scenario(machines, memory_of_several_mappings_is_staged_only_on_cxi)
{
	open_machine(
		(struct standin_board){.cuda_allocates_vmm = true, .cuda_mapping_size = 256 * KIB});
	assert_kind_moves(CUDA, goes_direct(CUDA) && !variant_is("STRICT_PROFILE", "cxi"));
}

Scenario(machines, a_gpu_that_orders_writes_and_exports_no_bar_is_not_synced)
{
	open_machine(
		(struct standin_board){.cuda_write_ordering = 100, .cuda_lacks_bar_export = true});
	assert_kind_moves(CUDA, goes_direct(CUDA));
	assert_equal(boards[LOCAL]->flushes + boards[REMOTE]->flushes, 0);
	if (goes_direct(DMABUF))
		assert_at_least(boards[LOCAL]->exports, 1);
}

Scenario(machines, a_coherent_gpu_is_flushed_by_a_read_if_it_is_exported_through_pcie)
{
	open_machine((struct standin_board){.cuda_write_ordering = 200, .cuda_is_coherent = true});
	assert_kind_moves(CUDA, goes_direct(CUDA));
}

Scenario(machines, a_gpu_without_dmabuf_goes_by_address)
{
	open_machine((struct standin_board){.cuda_lacks_dmabuf = true});
	assert_kind_moves(CUDA, goes_direct(CUDA));
}

Scenario(machines, a_gpu_that_neither_orders_nor_syncs_writes_is_staged)
{
	open_machine((struct standin_board){.cuda_lacks_flush = true});
	assert_kind_moves(CUDA, false);
}

Scenario(machines, a_gpu_without_rdma_and_a_gaudi_that_hides_its_base_are_staged)
{
	open_machine((struct standin_board){.cuda_lacks_rdma = true, .gaudi_hides_hbm_base = true});
	assert_kind_moves(CUDA, false);
	assert_kind_moves(GAUDI, false);
}

Scenario(machines, the_first_gaudi_has_an_export_of_its_own)
{
	open_machine((struct standin_board){.gaudi_is_first_generation = true});
	assert_kind_moves(GAUDI, goes_direct(GAUDI));
}

Scenario(machines, a_host_without_a_path_from_nic_to_gpu_stages)
{
	assert_ok(setenv("STRICT_NO_P2P", "1", 1));
	sides_open();
	assert_kind_moves(CUDA, false);
}

static void assert_logs_staging(const char *settings, enum kind kind, const char *reason)
{
	struct capture capture;

	pair.rt = runtime_open(settings);
	capture = capture_begin();
	mr_new(LOCAL, kind, LEN);
	assert_says(capture_end(capture),
		    text_new("staging a region through host memory: %s", reason));
	runtime_close(pair.rt);
}

Scenario(machines, the_log_says_why_a_region_is_staged)
{
	side_begin();
	assert_logs_staging("log=info rma=emulated", CUDA, "the settings have rma=emulated");
	if (!goes_direct(CUDA)) {
		assert_logs_staging("log=info", CUDA, "the provider does no RDMA");
		return;
	}
	assert_logs_staging("log=warn", CUDA_MANAGED, "managed memory can migrate");
	assert_ok(setenv("STRICT_REFUSE_DEVICES", "1", 1));
	assert_logs_staging("log=warn", CUDA, "libfabric cannot register device memory");
	assert_ok(setenv("STRICT_NO_P2P", "1", 1));
	if (variant_is("STRICT_PROFILE", "efa"))
		assert_logs_staging("log=warn", CUDA, "the provider has no peer-to-peer path");
	assert_ok(setenv("STRICT_HMEM", "0", 1));
	assert_logs_staging("log=warn", CUDA, "libfabric does not offer FI_HMEM");
	boards[LOCAL]->cuda_lacks_rdma = true;
	assert_logs_staging("log=warn", CUDA, "the GPU does not support GPUDirect RDMA");
}

static void list_device(void *arg, const fabrt_finding_t *found)
{
	const char **list = arg;

	if (found->kind == FABRT_FOUND_DEVICE)
		*list = text_new("%s%s %s: %s%s\n", *list, found->name,
				 found->native & FABRT_NATIVE_DEVICES ? "direct" : "staged",
				 found->why_staged, found->detail);
}

static const char *survey_devices(void)
{
	const char *list = "";

	assert_ok(fabrt_survey(NULL, list_device, &list));
	return list;
}

Scenario(machines, a_survey_gives_the_reasons_of_the_drivers_that_are_loaded)
{
	const char *list;

	side_begin();
	cr_assert_str_empty(survey_devices());
	cr_assert_not_null(dlopen("libcuda.so.1", RTLD_NOW));
	assert_says(survey_devices(), "CUDA staged: libcuda.so.1 cannot list its devices: error 3");

	local_pool(CUDA, LEN);
	local_pool(GAUDI, LEN);
	cr_assert_str_eq(survey_devices(), "cuda:0 direct: managed memory is staged\n"
					   "cuda:1 direct: managed memory is staged\n"
					   "gaudi direct: \n");
	boards[LOCAL]->cuda_lacks_dmabuf = true;
	assert_says(survey_devices(), "cuda:0 direct: the driver exports no dmabuf");
	boards[LOCAL]->cuda_lacks_flush = true;
	assert_says(survey_devices(), "cuda:0 staged: the GPU neither orders nor flushes");
	boards[LOCAL]->cuda_lacks_rdma = boards[LOCAL]->gaudi_hides_hbm_base = true;
	list = survey_devices();
	assert_says(list, "cuda:1 staged: the GPU does not support GPUDirect RDMA");
	assert_says(list, "gaudi staged: this SynapseAI does not report the base address");
}

Scenario(machines, a_survey_stages_gaudi_if_the_thunk_has_no_export)
{
	side_begin();
	cr_assert_not_null(dlopen("libthunk-without-exports.so", RTLD_NOW));
	cr_assert_not_null(dlopen("libSynapse.so", RTLD_NOW));
	assert_says(survey_devices(), "gaudi staged: libhl-thunk.so has no function that exports");
}

Scenario(machines, a_survey_stages_gaudi_if_the_export_is_for_another_generation)
{
	side_begin();
	cr_assert_not_null(dlopen("libthunk-of-first-gaudi.so", RTLD_NOW));
	cr_assert_not_null(dlopen("libSynapse.so", RTLD_NOW));
	assert_says(survey_devices(), "gaudi direct: all memory is staged if");
	assert_says(survey_devices(), "fabrt has looked for no device");

	local_pool(GAUDI, LEN);
	assert_says(survey_devices(), "gaudi staged: libhl-thunk.so has no function that exports a "
				      "dmabuf of this generation of Gaudi\n");
	boards[LOCAL]->gaudi_is_first_generation = true;
	assert_says(survey_devices(), "gaudi direct: \n");
}

Scenario(machines, the_log_says_once_why_a_pinned_region_is_staged_for_a_peer)
{
	const struct mr *local, *remote;
	struct capture capture;
	const char *log;
	int status;

	assert_ok(setenv("FABRT_LOG", "warn", 1));
	sides_open();
	local = mr_new(LOCAL, CUDA, LEN);
	remote = mr_new(REMOTE, CUDA_MANAGED, LEN);
	capture = capture_begin();
	status = segment_now(true, segment_of(local, 0, LEN, &remote->key, 0));
	log = strstr(capture_end(capture), "staging transfers with peer");
	assert_ok(status);
	assert_equal(log != NULL, goes_direct(CUDA));
	if (log) {
		assert_says(log, "the peer's memory is not pinned");
		cr_assert_null(strstr(log + 1, "staging transfers"));
	}
}
