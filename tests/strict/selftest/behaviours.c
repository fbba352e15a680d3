/* The behaviour that a client sees if it keeps the rules. */
#include <stdlib.h>
#include <string.h>

#include "rig.h"
#include "scenario.h"

#define LONG_LINGER "60000000"

static void fill(struct side *side, size_t len)
{
	for (size_t i = 0; i < len; i++)
		side->memory[i] = (uint8_t)(1 + i % 251);
}

/* Opens the rig, completes the provider's handshake, and prepares one byte to send. */
static void open_and_handshake(void)
{
	rig_open();
	post(&second, RECEIVE, 0, 1, 0);
	post(&first, SEND, 0, 1, 0);
	await_ends(&first, 1);
	await_ends(&second, 1);
	first.completed = second.completed = 0;
	fill(&first, 1);
}

static void lists_each_nic_twice_and_leaves_tcp(void)
{
	struct fi_info *hints = rig_hints(), *list;
	unsigned count = 0;
	setenv("STRICT_NICS", "3", 1);
	CHECK(rig_list(hints, &list) == 0);
	for (const struct fi_info *info = list; info; info = info->next, count++)
		CHECK(strstr(info->domain_attr->name, info->nic->device_attr->name));
	CHECK(count == 6);
	fi_freeinfo(list);
	hints->domain_attr->mr_mode = FI_MR_LOCAL;
	CHECK(rig_list(hints, &list) == -FI_ENODATA);
	fi_freeinfo(hints);

	hints = fi_allocinfo();
	hints->fabric_attr->prov_name = strdup("tcp");
	CHECK(rig_list(hints, &list) == 0);
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

static void lists_the_other_fabric_first(void)
{
	struct fi_info *hints = rig_hints(), *list;
	free(hints->fabric_attr->name);
	hints->fabric_attr->name = NULL;
	CHECK(rig_list(hints, &list) == 0 && !profile_is(list->fabric_attr->name));
	fi_freeinfo(list);
	fi_freeinfo(hints);
}

static void reorders_messages_unless_connected(void)
{
	setenv("STRICT_JITTER_US", "20000", 1);
	rig_open();
	fill(&first, QUEUE);
	for (size_t i = 0; i < QUEUE; i++)
		post(&first, SEND, i, 1, 0);
	CHECK(try_post(&first, SEND, 0, 1, FI_COMPLETION) == -FI_EAGAIN);
	turn_for(1);
	for (size_t i = 0; i < QUEUE; i++)
		post(&second, RECEIVE, i, 1, 0);
	await_ends(&first, QUEUE);
	CHECK(first.failed == 0);
	for (int i = 1; i <= QUEUE; i++)
		CHECK(memchr(second.memory, i, QUEUE));
	CHECK((memcmp(first.memory, second.memory, QUEUE) == 0) == profile_is("verbs"));
}

static void writes_and_reads_in_bulk(void)
{
	const size_t piece = MEMORY_SIZE / 16;
	rig_open();
	fill(&first, MEMORY_SIZE);
	for (size_t i = 0; i < 16; i++)
		post(&first, WRITE, i * piece, piece, 0);
	await_ends(&first, 16);
	memset(first.memory, 0, MEMORY_SIZE);
	for (size_t i = 0; i < 16; i++)
		post(&first, READ, i * piece, piece, 0);
	await_ends(&first, 32);
	CHECK(first.failed == 0 && memcmp(first.memory, second.memory, MEMORY_SIZE) == 0);
	CHECK(!memchr(first.memory, 0, MEMORY_SIZE));
}

static void holds_a_batch_until_the_doorbell(void)
{
	open_and_handshake();
	for (int i = 0; i < 3; i++)
		post(&first, WRITE, 0, 1, FI_MORE);
	first.nic->refuse_write_in = 1;
	CHECK(try_post(&first, WRITE, 0, 1, FI_COMPLETION) == -FI_EAGAIN);
	turn_for(10);
	CHECK(first.completed == 0 && second.memory[0] == 0 && first.nic->held == 3);
	CHECK(try_post(&first, READ, 1, 1, 0) == 0);
	await_ends(&first, 3);
	turn_for(5);
	CHECK(first.completed == 3 && first.nic->held == 0 && first.nic->max_batch == 4);
	CHECK(first.nic->flagged_writes == 3 && first.nic->doorbells == 2);
}

static void completes_a_write_before_it_lands(void)
{
	setenv("STRICT_LINGER_US", LONG_LINGER, 1);
	open_and_handshake();
	post(&first, WRITE, 0, 1,
	     profile_is("cxi") || profile_is("efa") ? 0 : FI_DELIVERY_COMPLETE);
	await_ends(&first, 1);
	CHECK(second.memory[0] == 0);
	post(&second, RECEIVE, 1, 1, 0);
	post(&first, SEND, 1, 1, 0);
	await_ends(&second, 1);
	CHECK(second.memory[0] == 1);
}

static void lands_a_write_unprompted(void)
{
	open_and_handshake();
	post(&first, WRITE, 0, 1, 0);
	await_ends(&first, 1);
	usleep(3000);
	side_turn(&second);
	CHECK(second.memory[0] == 1);
}

static void confirms_delivery_when_asked(void)
{
	setenv("STRICT_LINGER_US", LONG_LINGER, 1);
	open_and_handshake();
	post(&first, WRITE, 0, 1, FI_DELIVERY_COMPLETE);
	await_ends(&first, 1);
	CHECK(second.memory[0] == 1);
}

static void lets_a_send_pass_a_write_unless_connected(void)
{
	setenv("STRICT_LINGER_US", LONG_LINGER, 1);
	open_and_handshake();
	post(&second, RECEIVE, 1, 1, 0);
	post(&first, WRITE, 0, 1, 0);
	post(&first, SEND, 1, 1, 0);
	await_ends(&second, 1);
	CHECK(second.memory[0] == profile_is("verbs"));
}

static void gives_up_on_a_stopped_peer_for_good(void)
{
	setenv("STRICT_GIVE_UP_MS", "20", 1);
	rig_open();
	fill(&first, 1);
	post(&second, RECEIVE, 0, 1, 0);
	post(&first, profile_is("plain") ? SEND : WRITE, 0, 1, 0);
	while (first.completed + first.failed == 0) {
		usleep(1000);
		side_turn(&first);
	}
	turn_for(10);
	CHECK(first.first_error == FI_ETIMEDOUT && second.memory[0] == 0);
}

static void fails_a_post_to_a_closed_peer(void)
{
	open_and_handshake();
	side_close_endpoint(&second);
	for (unsigned count = 1; count <= 2; count++) {
		post(&first, SEND, 0, 1, 0);
		await_ends(&first, count);
	}
	CHECK(first.failed == 2);
}

static void obeys_the_switches(void)
{
	open_and_handshake();
	for (int i = 0; i < 3; i++)
		post(&second, RECEIVE, 0, 1, 0);
	first.nic->silent = second.nic->silent = true;
	post(&first, SEND, 0, 1, 0);
	turn_for(5);
	first.nic->silent = false;
	turn_for(5);
	CHECK(first.completed + second.completed == 0);
	second.nic->silent = false;
	await_ends(&first, 1);

	uint64_t start = now_ms();
	first.nic->delay_us = 20000;
	post(&first, SEND, 0, 1, 0);
	await_ends(&first, 2);
	CHECK(first.completed == 2 && now_ms() - start >= 20);

	first.nic->failing = true;
	post(&first, SEND, 0, 1, 0);
	await_ends(&first, 3);
	CHECK(first.first_error == FI_EIO && second.completed == 2);
}

static void injects_refusals_and_errors(void)
{
	unsigned accepted = 0, busy = 0, landed = 0;
	setenv("STRICT_EAGAIN", "20", 1);
	setenv("STRICT_ERRORS", "1000000", 1);
	rig_open();
	fill(&first, QUEUE);
	for (size_t i = 0; i < QUEUE; i++) {
		ssize_t rc = try_post(&first, WRITE, i, 1, 0);
		accepted += rc == 0;
		busy += rc == -FI_EAGAIN;
	}
	await_ends(&first, accepted);
	for (size_t i = 0; i < QUEUE; i++)
		landed += second.memory[i] != 0;
	CHECK(busy > 0 && accepted + busy < QUEUE);
	CHECK(first.failed == accepted && landed > 0 && landed < accepted);
}

static void refuses_a_closed_key(void)
{
	const int set_match_events = -(0xccc << 16) + 3, set_optimized_mrs = set_match_events + 2;
	rig_open();
	if (profile_is("cxi")) {
		CHECK(fi_close(&second.ep->fid) == -FI_EBUSY);
		CHECK(fi_control(&second.domain->fid, set_match_events, &(bool){true}) == 0);
		CHECK(fi_control(&second.domain->fid, set_optimized_mrs, &(bool){false}) == 0);
	}
	side_close_mr(&second);
	post(&first, WRITE, 0, 1, 0);
	await_ends(&first, 1);
	CHECK(first.first_error == FI_EACCES && second.nic->refused_rma == 1);
}

const struct scenario behaviours[] = {
	SCENARIO(lists_each_nic_twice_and_leaves_tcp, ALL),
	SCENARIO(lists_the_other_fabric_first, EFA | EFA_DIRECT),
	SCENARIO(reorders_messages_unless_connected, ALL),
	SCENARIO(writes_and_reads_in_bulk, WITH_RMA),
	SCENARIO(holds_a_batch_until_the_doorbell, WITH_RMA),
	SCENARIO(completes_a_write_before_it_lands, WITH_RMA),
	SCENARIO(lands_a_write_unprompted, WITH_RMA),
	SCENARIO(confirms_delivery_when_asked, CXI | EFA),
	SCENARIO(lets_a_send_pass_a_write_unless_connected, WITH_RMA),
	SCENARIO(gives_up_on_a_stopped_peer_for_good, CONNECTIONLESS),
	SCENARIO(fails_a_post_to_a_closed_peer, ALL),
	SCENARIO(obeys_the_switches, ALL),
	SCENARIO(injects_refusals_and_errors, (WITH_RMA & CONNECTIONLESS)),
	SCENARIO(refuses_a_closed_key, EFA | EFA_DIRECT | CXI),
	{0},
};
