#include "rma/pairs.h"

#include "mem/mr.h"

struct pairs pairs_for(const struct paths *paths, const struct span *span,
		       const struct import *import)
{
	enum traffic traffic = span_traffic(span);
	struct rail_range remote = rail_range_for(paths->rails, paths->remote_rails, traffic);
	const struct rail_key *first = import->rkeys, *end = first + import->rkey_count;
	while (first < end && !rail_range_has(remote, first->rail))
		first++;
	while (first < end && !rail_range_has(remote, end[-1].rail))
		end--;
	struct pairs pairs = {.mem = span->local,
			      .local = rail_range_for(paths->rails, paths->rails->count, traffic),
			      .rkeys = first,
			      .remote_count = (unsigned)(end - first)};
	pairs.own_count = mem_rail_count(span->local, pairs.local);
	pairs.count = first < end ? (unsigned)max_u64(pairs.own_count, pairs.remote_count) : 0;
	return pairs;
}

struct path *pairs_path(struct peer *peer, const struct pairs *pairs, unsigned n,
			const struct rail_key **rkey)
{
	*rkey = &pairs->rkeys[n % pairs->remote_count];
	unsigned local = mem_rail(pairs->mem, pairs->local, n % pairs->own_count);
	return path_use(peer, local, (unsigned)(*rkey)->rail);
}
