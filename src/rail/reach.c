#include "rail/reach.h"

static bool same_kind(const union ip *a, const union ip *b)
{
	return a->any.sa_family == b->any.sa_family && ip_is_link_local(a) == ip_is_link_local(b);
}

static struct reach reach_from(const struct subnet_ip *local, const struct rail_addresses *remote)
{
	struct reach reach = {0};
	for (unsigned i = 0; i < remote->count; i++) {
		const struct rail_address *address = &remote->at[i];
		if (same_kind(&local->ip, &address->at.ip))
			reach.usable |= address->rails;
		if (ip_same_subnet(local, &address->at))
			reach.same_subnet |= address->rails;
	}
	return reach;
}

/* ---- Choosing addresses ---- */

struct evidence {
	const struct rail_addresses *remote;
	const union ip *control; /* NULL unless it is one of the candidates */
	uint64_t matched;	 /* remote rails that share a subnet with some candidate */
};

/* The criteria, from the least important to the most. */
enum {
	IS_USABLE = BIT(0),
	IS_ROUTABLE = BIT(1),
	IS_LIKE_CONTROL = BIT(2),
	IS_CONTROL = BIT(3),
	REACHES_UNMATCHED = BIT(4),
	SHARES_SUBNET = BIT(5),
};

static unsigned score(const struct subnet_ip *at, const struct evidence *evidence)
{
	struct reach reach = reach_from(at, evidence->remote);
	if (reach.same_subnet)
		return SHARES_SUBNET;
	if (!reach.usable)
		return 0;
	const union ip *control = evidence->control;
	return IS_USABLE | (ip_is_link_local(&at->ip) ? 0 : IS_ROUTABLE) |
	       (control && same_kind(control, &at->ip) ? IS_LIKE_CONTROL : 0) |
	       (control && ip_same_host(control, &at->ip) ? IS_CONTROL : 0) |
	       (reach.usable & ~evidence->matched ? REACHES_UNMATCHED : 0);
}

void reach_choose_addresses(struct rail_addresses *candidates, const struct rail_addresses *remote,
			    const union ip *control)
{
	struct rail_address *at = candidates->at;
	struct evidence evidence = {.remote = remote};
	for (unsigned i = 0; i < candidates->count; i++) {
		evidence.matched |= reach_from(&at[i].at, remote).same_subnet;
		if (ip_same_host(&at[i].at.ip, control))
			evidence.control = control;
	}
	unsigned scores[MAX_RAIL_ADDRESSES];
	for (unsigned i = 0; i < candidates->count; i++) {
		scores[i] = score(&at[i].at, &evidence);
		for (unsigned earlier = 0; earlier < i; earlier++)
			if (scores[earlier] >= scores[i])
				at[i].rails &= ~at[earlier].rails;
		for (unsigned earlier = 0; earlier < i; earlier++)
			at[earlier].rails &= ~at[i].rails;
	}
	unsigned kept = 0;
	for (unsigned i = 0; i < candidates->count; i++)
		if (at[i].rails)
			at[kept++] = at[i];
	candidates->count = kept;
}

/* ---- The reach of each rail ---- */

static bool has_several_hosts(const struct rail_addresses *addresses)
{
	for (unsigned i = 1; i < addresses->count; i++)
		if (!ip_same_host(&addresses->at[i].at.ip, &addresses->at[0].at.ip) ||
		    ip_is_link_local(&addresses->at[i].at.ip)) /* the links may differ */
			return true;
	return false;
}

bool reach_compute(struct reach *reach, unsigned count, const struct rail_addresses *local,
		   const struct rail_addresses *remote)
{
	if (!has_several_hosts(local) && !has_several_hosts(remote))
		return false;
	uint64_t listed = 0, usable = 0, on_every_subnet = UINT64_MAX;
	for (unsigned i = 0; i < remote->count; i++)
		listed |= remote->at[i].rails;
	for (unsigned rail = 0; rail < count; rail++)
		reach[rail] = (struct reach){.usable = UINT64_MAX};
	for (unsigned i = 0; i < local->count; i++) {
		struct reach row = reach_from(&local->at[i].at, remote);
		usable |= row.usable;
		on_every_subnet &= row.same_subnet;
		row.usable |= ~listed;
		for (unsigned rail = 0; rail < count; rail++)
			if (local->at[i].rails & rail_bit(rail))
				reach[rail] = row;
	}
	return usable && on_every_subnet != listed;
}

/* ---- Pairing two lists ---- */

/* The reach of each rail of the longer list, with a bit for each position in the shorter list. */
struct matrix {
	bool local_is_longer;
	unsigned rows, columns;
	struct reach at[MAX_RAILS];
};

static struct rail_pair pair_at(const struct matrix *matrix, unsigned row, unsigned column)
{
	return matrix->local_is_longer ? (struct rail_pair){(uint8_t)row, (uint8_t)column}
				       : (struct rail_pair){(uint8_t)column, (uint8_t)row};
}

static void fill_matrix(struct matrix *matrix, const struct reach *reach,
			const struct rail_indexes *local, const struct rail_indexes *remote)
{
	for (unsigned row = 0; row < matrix->rows; row++) {
		struct reach *to = &matrix->at[row];
		*to = (struct reach){0};
		for (unsigned column = 0; column < matrix->columns; column++) {
			struct rail_pair pair = pair_at(matrix, row, column);
			const struct reach *from = &reach[local->at[pair.local]];
			to->same_subnet |= (from->same_subnet >> remote->at[pair.remote] & 1)
					   << column;
			to->usable |= (from->usable >> remote->at[pair.remote] & 1) << column;
		}
	}
}

/* The rails of one subnet pair by index among themselves. Returns the partner's bit. */
static uint64_t partner_on_subnet(const struct matrix *matrix, unsigned row)
{
	uint64_t subnet = matrix->at[row].same_subnet, left = subnet;
	for (unsigned earlier = 0; earlier < row; earlier++) {
		if (matrix->at[earlier].same_subnet == subnet)
			left &= left - 1;
		if (!left)
			left = subnet;
	}
	return left & -left;
}

/* Returns the first bit of @mask from position @start on, wrapping around. */
static uint64_t first_from(uint64_t mask, unsigned start)
{
	uint64_t later = mask >> start << start;
	return later ? later & -later : mask & -mask;
}

static void pair_by_reach(const struct matrix *matrix, struct rail_pairs *pairs)
{
	uint64_t on_subnets = 0, paired = 0;
	for (unsigned row = 0; row < matrix->rows; row++)
		on_subnets |= matrix->at[row].same_subnet;
	for (unsigned row = 0; row < matrix->rows; row++) {
		uint64_t usable = matrix->at[row].usable;
		uint64_t partner = partner_on_subnet(matrix, row);
		if (!partner)
			partner = first_from(usable & ~on_subnets ? usable & ~on_subnets : usable,
					     row % matrix->columns);
		if (partner)
			pairs->at[pairs->count++] =
				pair_at(matrix, row, (unsigned)__builtin_ctzll(partner));
		paired |= partner;
	}
	/* A rail of the shorter list may have been left without a partner. */
	for (unsigned column = 0; column < matrix->columns; column++) {
		struct reach rows = {0};
		for (unsigned row = 0; row < matrix->rows; row++) {
			rows.same_subnet |= (matrix->at[row].same_subnet >> column & 1) << row;
			rows.usable |= (matrix->at[row].usable >> column & 1) << row;
		}
		uint64_t partner =
			first_from(rows.same_subnet ? rows.same_subnet : rows.usable, column);
		if (partner && !(paired & rail_bit(column)))
			pairs->at[pairs->count++] =
				pair_at(matrix, (unsigned)__builtin_ctzll(partner), column);
	}
}

/* Whether the pairs by index can stay: each is on one subnet, or is usable and has a local rail
 * that shares a subnet with none of the peer's rails. */
static bool are_best_pairs(const struct reach *reach, const struct rail_indexes *local,
			   const struct rail_indexes *remote, const struct rail_pairs *pairs)
{
	for (unsigned n = 0; n < pairs->count; n++) {
		const struct reach *from = &reach[local->at[pairs->at[n].local]];
		uint64_t best = from->same_subnet ? from->same_subnet : from->usable;
		if (!(best & rail_bit(remote->at[pairs->at[n].remote])))
			return false;
	}
	return true;
}

void reach_pair(const struct reach *reach, const struct rail_indexes *local,
		const struct rail_indexes *remote, struct rail_pairs *pairs)
{
	pairs->count = 0;
	if (local->count == 0 || remote->count == 0)
		return;
	unsigned longer = (unsigned)max_u64(local->count, remote->count);
	for (unsigned n = 0; n < longer; n++)
		pairs->at[pairs->count++] = (struct rail_pair){(uint8_t)(n % local->count),
							       (uint8_t)(n % remote->count)};
	if (!reach || are_best_pairs(reach, local, remote, pairs))
		return;
	struct matrix matrix = {.local_is_longer = local->count == longer,
				.rows = longer,
				.columns = (unsigned)min_u64(local->count, remote->count)};
	fill_matrix(&matrix, reach, local, remote);
	pairs->count = 0;
	pair_by_reach(&matrix, pairs);
}
