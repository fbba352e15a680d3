#include "rma/pairs.h"

#include "mem/mr.h"

void pairs_init(struct pairs *pairs, const struct paths *paths, const struct span *span,
		const struct import *import)
{
	enum traffic traffic = span_traffic(span);
	struct rail_range range = rail_range_for(paths->rails, paths->rails->count, traffic);
	pairs->local.count = mem_rail_count(span->local, range);
	for (unsigned i = 0; i < pairs->local.count; i++)
		pairs->local.at[i] = (uint8_t)mem_rail(span->local, range, i);

	range = rail_range_for(paths->rails, paths->remote_rails, traffic);
	const struct rail_key *first = import->rkeys, *end = first + import->rkey_count;
	while (first < end && !rail_range_has(range, first->rail))
		first++;
	while (first < end && !rail_range_has(range, end[-1].rail))
		end--;
	struct rail_indexes remote;
	remote.count = (unsigned)min_u64((uint64_t)(end - first), MAX_RAILS);
	for (unsigned i = 0; i < remote.count; i++)
		remote.at[i] = (uint8_t)first[i].rail;
	pairs->rkeys = first;
	reach_pair(paths->reach, &pairs->local, &remote, &pairs->chosen);
}

struct path *pairs_path(struct peer *peer, const struct pairs *pairs, unsigned n,
			const struct rail_key **rkey)
{
	struct rail_pair pair = pairs->chosen.at[n % pairs->chosen.count];
	*rkey = &pairs->rkeys[pair.remote];
	return path_use(peer, pairs->local.at[pair.local], (unsigned)(*rkey)->rail);
}
