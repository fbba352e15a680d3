/* What provider=auto does between two hosts that have RDMA NICs. */
#include <fabrt/info.h>

#include "../rails/rails.h"

#include "cabling.h"

#define SECRET "secret=between-two-hosts"

struct choice {
	const char *provider, *fallback;
};

static void copy_choice(void *choice, const fabrt_connection_t *connection)
{
	*(struct choice *)choice = (struct choice){text_new("%s", connection->provider),
						   text_new("%s", connection->fallback)};
}

/* The script with-cables adds this address. A connection to it comes from another address, so the
 * two sides do not offer the local rail. */
static struct choice pair_open_apart(const char *settings, const char *target_settings)
{
	struct choice choice;
	struct target *target;

	use_provider("auto");
	target = target_spawn("203.0.113.2:0", text_new(SECRET " %s", target_settings));
	pair_form(runtime_open(text_new(SECRET " %s", settings)), target);
	pair.peer = connect_now(pair.rt, target->address);
	assert_ok(fabrt_peer_describe(pair.rt, pair.peer, copy_choice, &choice));
	return choice;
}

Scenario(automatic, chooses_verbs_and_moves_data_natively)
{
	struct choice choice = pair_open_apart("nics=rxe0+rxe1", "nics=rxe0+rxe1");

	cr_assert_str_eq(choice.provider, "verbs", "%s", choice.fallback);
	assert_moves_data();
	assert_equal(counter(pair.rt, "ops.native"), 2);
	assert_uneventful();
}

/* tcp between the same two addresses does not cross the cable. */
Scenario(automatic, falls_back_to_tcp_if_the_nics_cannot_reach_each_other)
{
	struct choice choice;

	unplug(0);
	choice = pair_open_apart("nics=near0", "nics=far0");
	cr_assert_str_eq(choice.provider, "tcp");
	assert_says(choice.fallback, "verbs");
	assert_moves_data();
}
