/* Clients that break a rule. */
#include <stdlib.h>

#include "rig.h"
#include "scenario.h"

static void write_and_wait(void)
{
	post(&first, WRITE, 0, 1, 0);
	await_ends(&first, 1);
}

static void omits_the_descriptor(void)
{
	rig_open();
	first.descriptor = NULL;
	post(&first, RECEIVE, 0, 1, 0);
}

static void uses_the_descriptor_of_another_domain(void)
{
	rig_open();
	first.descriptor = second.descriptor;
	post(&first, SEND, 0, 1, 0);
}

static void leaves_the_region(void)
{
	rig_open();
	post(&first, SEND, MEMORY_SIZE - 1, 2, 0);
}

static void closes_an_mr_in_use(void)
{
	rig_open();
	post(&second, RECEIVE, 0, 1, 0);
	side_close_mr(&second);
	post(&first, SEND, 0, 1, 0);
	await_ends(&first, 1);
}

static void outlives_a_mapping(void)
{
	setenv("STRICT_WATCH_MAPPINGS", "1", 1);
	rig_open();
	post(&first, SEND, 0, 1, 0);
	CHECK(mmap(first.memory, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1, 0) == first.memory);
	post(&first, SEND, 0, 1, 0);
}

static void reuses_a_context(void)
{
	rig_open();
	post(&first, SEND, 0, 1, 0);
	first.posted = 0;
	post(&first, SEND, 0, 1, 0);
}

static void writes_in_a_context(void)
{
	rig_open();
	post(&first, RECEIVE, 0, 1, 0);
	first.contexts[0].internal[3] = NULL;
}

static void uses_the_key_of_another_nic(void)
{
	rig_open();
	first.key = second.key;
	write_and_wait();
}

static void confuses_offsets_and_addresses(void)
{
	rig_open();
	first.origin = first.origin ? 0 : (uintptr_t)second.memory;
	write_and_wait();
}

static void trusts_closing_to_revoke(void)
{
	rig_open();
	side_close_mr(&second);
	write_and_wait();
}

static void writes_from_an_unknown_address(void)
{
	rig_open_unconnected();
	side_learn_address(&first, &second);
	write_and_wait();
}

static void removes_a_busy_address(void)
{
	rig_open();
	post(&first, SEND, 0, 1, 0);
	fi_av_remove(first.av, &first.peer, 1, 0);
}

static void sends_too_much(void)
{
	rig_open();
	post(&first, SEND, 0,
	     profile_is("efa-direct") ? 8193 : first.info->ep_attr->max_msg_size + 1, 0);
}

static void batches_before_the_handshake(void)
{
	rig_open();
	post(&first, WRITE, 0, 1, FI_MORE);
}

static void overflows_with_a_batch(void)
{
	rig_open();
	for (int i = 0; i <= QUEUE; i++)
		post(&first, SEND, 0, 1, FI_MORE);
}

static void overruns_the_cq(void)
{
	rig_cq_size = 2;
	rig_open();
	for (int i = 0; i < 8; i++) {
		post(&second, RECEIVE, 0, 1, 0);
		post(&first, SEND, 0, 1, 0);
	}
	usleep(2000);
	await_ends(&first, 8);
}

static void sleeps_without_a_wait_fd(void)
{
	rig_open();
	fi_trywait(first.fabric, &(struct fid *){&first.cq->fid}, 1);
}

static void sets_bit_60(void)
{
	const uint64_t bit_60 = UINT64_C(1) << 60;
	rig_open();
	post(&first, WRITE, 0, 1, bit_60);
	CHECK(fi_version() >= FI_VERSION(2, 6) && (profile_is("efa") || profile_is("efa-direct")));
	CHECK(first.nic->bit_60_writes == 1);
	post(&first, READ, 0, 1, bit_60);
}

const struct scenario violations[] = {
	SCENARIO(omits_the_descriptor, ALL & ~CXI, "without a descriptor"),
	SCENARIO(uses_the_descriptor_of_another_domain, ALL, "of another domain"),
	SCENARIO(leaves_the_region, ALL, "outside its MR"),
	SCENARIO(closes_an_mr_in_use, ALL, "MR was closed"),
	SCENARIO(outlives_a_mapping, ALL, "unmapped since"),
	SCENARIO(reuses_a_context, EFA_DIRECT | PLAIN, "posted again"),
	SCENARIO(writes_in_a_context, EFA_DIRECT | PLAIN, "was changed"),
	SCENARIO(uses_the_key_of_another_nic, WITH_RMA, "never gave out"),
	SCENARIO(confuses_offsets_and_addresses, WITH_RMA, "outside its MR"),
	SCENARIO(trusts_closing_to_revoke, VERBS | CXI, "key of a closed MR"),
	SCENARIO(writes_from_an_unknown_address, EFA_DIRECT, "target's AV"),
	SCENARIO(removes_a_busy_address, CONNECTIONLESS, "was removed while"),
	SCENARIO(sends_too_much, EFA_DIRECT | VERBS | PLAIN, "the limit is"),
	SCENARIO(batches_before_the_handshake, EFA, "before any post"),
	SCENARIO(overflows_with_a_batch, EFA | EFA_DIRECT, "overflows"),
	SCENARIO(overruns_the_cq, ALL, "overrun"),
	SCENARIO(sleeps_without_a_wait_fd, EFA | PLAIN, "no wait object"),
	SCENARIO(sets_bit_60, WITH_RMA, "bit 60"),
	{0},
};
