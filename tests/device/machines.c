/* Devices and allocations of other sorts, on the direct path and the staged one. */
#include "rig/lanes.h"

#define LEN (300 * KIB + 5)

static void open_machine(struct standin_board machine)
{
	sides_open();
	memcpy(boards[HERE], &machine, sizeof(machine));
	memcpy(boards[THERE], &machine, sizeof(machine));
}

static void assert_kind_moves(enum kind kind, bool direct)
{
	lanes_make((enum kind[]){HOST, kind}, 2, LEN);
	each_lane (lane)
		if (lane->here->kind == kind || lane->there->kind == kind)
			assert_moves_by(lane, LEN, direct);
}

Scenario(machines, each_cuda_allocation_is_reached_in_its_own_context)
{
	static const enum kind kinds[] = {CUDA, CUDA_SECOND_DEVICE, CUDA_OWN_CONTEXT, CUDA_MANAGED,
					  CUDA_PINNED_HOST};

	sides_open();
	lanes_make(kinds, LENGTH(kinds), LEN);
	each_lane (lane)
		assert_moves_by(lane, LEN,
				goes_direct(lane->here->kind) && goes_direct(lane->there->kind));
}

Scenario(machines, a_context_may_be_destroyed_once_its_region_is_deregistered)
{
	sides_open();
	for (size_t round = 1; round <= 2; round++) {
		lanes_make((enum kind[]){CUDA_OWN_CONTEXT}, 1, LEN);
		each_lane (lane)
			assert_moves(lane, LEN);
		site_start_deregister(lanes[0].there);
		turn_until(shared->deregistered == round);
	}
}

Scenario(machines, memory_from_the_virtual_memory_api_has_no_context)
{
	open_machine((struct standin_board){.cuda_allocates_vmm = true});
	assert_kind_moves(CUDA_SECOND_DEVICE, goes_direct(CUDA));
}

Scenario(machines, a_gpu_that_orders_writes_and_exports_no_bar_is_not_flushed)
{
	open_machine(
		(struct standin_board){.cuda_write_ordering = 100, .cuda_lacks_bar_export = true});
	assert_kind_moves(CUDA, goes_direct(CUDA));
	assert_equal(boards[HERE]->flushes + boards[THERE]->flushes, 0);
	if (goes_direct(DMABUF))
		assert_at_least(boards[HERE]->exports, 1);
}

Scenario(machines, a_gpu_without_dmabuf_goes_by_address)
{
	open_machine((struct standin_board){.cuda_lacks_dmabuf = true});
	assert_kind_moves(CUDA, goes_direct(CUDA));
}

Scenario(machines, a_gpu_that_neither_orders_nor_flushes_writes_is_staged)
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
