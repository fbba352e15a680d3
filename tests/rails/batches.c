/* Every batch of FI_MORE posts ends with a doorbell, however a transfer is spread or
 * interrupted. */
#include "rails.h"

#define LISTS(...) ((const struct rail_list[]){__VA_ARGS__, {0}})
#define NATIVE "rma=native"

enum {
	MAX_BATCH = 16,
};

static const size_t counts[] = {1, 15, 16, 17, 33, MAX_SCATTERED};

static void assert_batches_had_doorbells(void)
{
	for (size_t i = 0; i < STRICT_MAX_NICS; i++)
		assert_at_most(local_nic[i].max_batch, MAX_BATCH);
	assert_at_least(total(local_nic, flagged_writes), 1);
	assert_equal(total(local_nic, held), 0);
}

static void assert_batches_were_sound(void)
{
	assert_batches_had_doorbells();
	assert_equal(total(remote_nic, refused_rma), 0);
}

/* Two passes, because the first also waits for rkeys and links. */
static void assert_each_count_lands(const struct rail_list *local, const struct rail_list *remote)
{
	struct scatter *scatter = scatter_new(local, remote);

	for (size_t i = 0; i < 2 * LENGTH(counts); i++) {
		in_case("%zu segments", counts[i % LENGTH(counts)]);
		assert_lands_in_silence(scatter, counts[i % LENGTH(counts)]);
	}
	assert_batches_were_sound();
	assert_uneventful();
}

static void assert_mixed_lists_of_three_land(void)
{
	assert_each_count_lands(
		LISTS(LIST(0), LIST(1), LIST(2), LIST(2, 0), LIST(1, 2, 0), LIST(0, 1)),
		LISTS(LIST(2), LIST(0, 1, 2), LIST(1, 0), LIST(0)));
}

Scenario(batches, segments_of_many_regions_land_over_two_rails)
{
	use_roomy_queues();
	rig_open(2, 2, NATIVE);
	assert_each_count_lands(LISTS(LIST(0), LIST(1), LIST(0, 1), LIST(1, 0)),
				LISTS(LIST(1), LIST(0, 1), LIST(0)));
}

Scenario(batches, segments_of_many_regions_land_over_three_rails)
{
	use_roomy_queues();
	rig_open(3, 3, NATIVE);
	assert_mixed_lists_of_three_land();
}

Scenario(batches, segments_land_when_the_two_sides_have_disjoint_lists)
{
	use_roomy_queues();
	rig_open(3, 3, NATIVE);
	assert_each_count_lands(LISTS(LIST(0)), LISTS(LIST(1), LIST(2, 1), LIST(2)));
	assert_equal(local_nic[1].writes + local_nic[2].writes, 0);
	assert_each_count_lands(LISTS(LIST(0), LIST(1, 0), LIST(1)), LISTS(LIST(2)));
	assert_equal(local_nic[2].writes, 0);
}

static struct scatter *scatter_on_first_rail(void)
{
	return scatter_new(LISTS(LIST(0)), LISTS(LIST(0)));
}

static void assert_both_land(struct scatter *first, size_t first_count, struct scatter *second,
			     size_t second_count)
{
	uint64_t writes = total(local_nic, writes) + first_count + second_count;
	struct outcome *wrote_first = scatter_start(first, first_count);
	struct outcome *wrote_second = scatter_start(second, second_count);
	uint64_t held_after_a_turn = turn_until_written(writes);

	in_case("%zu and %zu segments", first_count, second_count);
	await_landing_in_silence(first);
	await_landing_in_silence(second);
	assert_equal(held_after_a_turn, 0);
	assert_ends(wrote_first, 0);
	assert_ends(wrote_second, 0);
	assert_scattered(first);
	assert_scattered(second);
}

Scenario(batches, segments_for_two_peers_on_one_rail_land)
{
	struct scatter *first, *second;

	use_roomy_queues();
	rig_open(1, 1, NATIVE);
	first = scatter_on_first_rail();
	rig_add_target(1, NATIVE);
	second = scatter_on_first_rail();
	for (size_t i = 0; i < LENGTH(counts); i++) {
		assert_both_land(first, counts[i], second, counts[i]);
		assert_both_land(first, counts[i], second, counts[LENGTH(counts) - 1 - i]);
	}
	local_nic[0].refuse_write_in = MAX_BATCH;
	assert_both_land(first, 33, second, 33);
	assert_batches_were_sound();
}

/* Only the efa profile has the slots that the next two scenarios hide. */
static void assert_two_peers_fill_a_queue(unsigned own_packets)
{
	struct scatter *first, *second;

	set_knob("STRICT_EAGAIN", 0);
	rig_open(1, 1, NATIVE);
	first = scatter_on_first_rail();
	rig_add_target(1, NATIVE);
	second = scatter_on_first_rail();
	assert_both_land(first, 5, second, 5); /* Imports every rkey. */
	local_nic[0].own_packets = own_packets;
	assert_both_land(first, 33, second, 33);
	assert_batches_were_sound();
}

Scenario(batches, none_is_cut_by_the_providers_own_packets)
{
	assert_two_peers_fill_a_queue(12);
}

Scenario(batches, none_is_cut_by_a_queue_that_the_environment_has_shortened)
{
	set_knob("FI_EFA_TX_QUEUE_SIZE", 24);
	assert_two_peers_fill_a_queue(0);
}

Scenario(batches, segments_land_through_small_queues_that_refuse_at_random)
{
	set_knob("STRICT_QUEUE", 24);
	set_knob("STRICT_EAGAIN", 10);
	rig_open(3, 3, NATIVE);
	assert_mixed_lists_of_three_land();
	assert_at_least(total(local_nic, refused), 1);
}

/* Frames use the first two rails, and would ring their doorbells. */
static struct scatter *open_scatter_on_third_rail(void)
{
	struct scatter *scatter;

	use_roomy_queues();
	rig_open(3, 3, NATIVE);
	scatter = scatter_new(LISTS(LIST(2)), LISTS(LIST(2)));
	assert_lands_in_silence(scatter, 33);
	return scatter;
}

Scenario(batches, one_that_is_cut_by_eagain_or_an_empty_segment_lands)
{
	static const unsigned places[] = {1, 2, 15, 16, 17, 32, 33};
	struct scatter *scatter = open_scatter_on_third_rail();

	for (size_t i = 0; i < LENGTH(places); i++) {
		in_case("segment %u is empty", places[i]);
		scatter->segments[places[i] - 1].len = 0;
		assert_lands_in_silence(scatter, 33);
		scatter->segments[places[i] - 1].len = SMALL;
	}
	for (size_t i = 0; i < LENGTH(places); i++) {
		in_case("write %u is refused", places[i]);
		local_nic[2].refuse_write_in = places[i];
		assert_lands_in_silence(scatter, 33);
		assert_equal(local_nic[2].refused, i + 1);
	}
	assert_batches_were_sound();
	assert_uneventful();
}

/* The target is stopped, so that the write cannot finish first. */
static void assert_cancel_drains(struct scatter *scatter, unsigned refused_write)
{
	uint64_t before = local_nic[2].writes;
	struct outcome *wrote;

	in_case("write %u is refused", refused_write);
	target_stop(pair.target);
	local_nic[2].refuse_write_in = refused_write;
	wrote = scatter_start(scatter, MAX_SCATTERED);
	turn_until(local_nic[2].writes > before);
	assert_ok(fabrt_cancel(pair.rt, wrote->ticket));
	target_resume(pair.target);
	assert_ends(wrote, -ECANCELED);
	assert_equal(local_nic[2].held, 0);
	assert_at_most(local_nic[2].writes - before, MAX_SCATTERED - 1);
	assert_equal(scatter_landed(scatter), local_nic[2].writes - before);
}

Scenario(batches, one_that_is_cancelled_drains)
{
	struct scatter *scatter = open_scatter_on_third_rail();

	assert_cancel_drains(scatter, 0);
	assert_cancel_drains(scatter, 5);
	assert_lands_in_silence(scatter, 17);
	assert_uneventful();
}

Scenario(batches, one_that_is_cut_by_an_error_moves_to_another_rail)
{
	struct scatter *scatter = open_scatter_on_third_rail();

	local_nic[2].refuse_with = EIO;
	local_nic[2].refuse_write_in = 5;
	assert_ends(scatter_start(scatter, 33), 0);
	assert_scattered(scatter);
	assert_batches_had_doorbells();
	/* The error that reports the broken link may overtake the four writes that the link had
	 * accepted. */
	assert_at_most(remote_nic[2].refused_rma, 4);
	assert_equal(total(remote_nic, refused_rma), remote_nic[2].refused_rma);
	await_rail_down(2);
	await_rail_up(2);
	assert_lands_in_silence(scatter, 33);
	assert_rail_events_alternate();
}

Scenario(batches, one_that_is_cut_by_an_error_on_the_only_rail_ends_only_its_peer)
{
	struct scatter *bystander, *failing;
	struct outcome *wrote;

	use_roomy_queues();
	rig_open(1, 1, NATIVE);
	bystander = scatter_on_first_rail();
	rig_add_target(1, NATIVE);
	failing = scatter_on_first_rail();
	assert_lands_in_silence(failing, 33);

	local_nic[0].refuse_with = EIO;
	local_nic[0].refuse_write_in = 5;
	wrote = scatter_start(failing, 33);
	assert_ends(wrote, -ECONNRESET);
	assert_equal(wrote->result.in_doubt, 1);
	assert_equal(local_nic[0].held, 0);
	assert_equal(await_item(pair.events, FABRT_EVENT_PEER_DOWN, 0)->peer.id, failing->peer.id);
	assert_lands_in_silence(bystander, 33);
}

Scenario(batches, one_that_is_cut_by_a_shortage_ends_its_peer_with_that_status)
{
	static const int shortages[] = {ENOMEM, EMFILE, ENFILE, ENOBUFS};

	use_roomy_queues();
	rig_open(1, 1, NATIVE);
	for (size_t i = 0; i < LENGTH(shortages); i++) {
		struct scatter *scatter;

		in_case("%s", strerror(shortages[i]));
		if (i > 0)
			pair.peer = connect_now(pair.rt, pair.target->address);
		scatter = scatter_on_first_rail();
		assert_lands_in_silence(scatter, 33);
		local_nic[0].refuse_with = shortages[i];
		local_nic[0].refuse_write_in = 5;
		assert_ends(scatter_start(scatter, 33), -shortages[i]);
		assert_status(await_item(pair.events, FABRT_EVENT_PEER_DOWN, i)->status,
			      -shortages[i]);
	}
}
