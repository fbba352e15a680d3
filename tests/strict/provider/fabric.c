/* The entry point, and the fabric. */
#include <rdma/providers/fi_prov.h>
#include <stdlib.h>

#include "cm.h"
#include "cq.h"
#include "eq.h"
#include "info.h"

static const struct profile *chosen;

static int close_fabric(struct fid *fid)
{
	struct fabric *fabric = fabric_of(fid);
	if (fabric->users)
		return -FI_EBUSY;
	strict_board_unmap(fabric->board);
	free(fabric);
	return 0;
}

static int try_wait_on(struct poller *poller, const struct list *entries)
{
	if (poller->timer < 0)
		violation("fi_trywait on a queue that has no wait object");
	poller_run(poller);
	if (list_first(entries))
		return -FI_EAGAIN;
	poller_arm(poller);
	return 0;
}

static int try_wait(struct fid_fabric *fabric, struct fid **queues, int count)
{
	(void)fabric;
	int rc = 0;
	for (int i = 0; i < count && rc == 0; i++) {
		if (queues[i]->fclass == FI_CLASS_CQ)
			rc = try_wait_on(&cq_of(queues[i])->poller, &cq_of(queues[i])->entries);
		else if (queues[i]->fclass == FI_CLASS_EQ)
			rc = try_wait_on(&eq_of(queues[i])->poller, &eq_of(queues[i])->events);
		else
			rc = -FI_EINVAL;
	}
	return rc;
}

OPS(fi_ops, fid_ops, .close = close_fabric);
OPS(fi_ops_fabric, fabric_ops, .domain = domain_open, .passive_ep = listener_open,
    .eq_open = eq_open, .trywait = try_wait);

static struct strict_board *map_board(const char *path)
{
	struct strict_board *board = path && *path
					     ? strict_board_map(path)
					     : mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE,
						    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	return board == MAP_FAILED ? NULL : board;
}

static int open_fabric(struct fi_fabric_attr *attr, struct fid_fabric **made, void *context)
{
	struct fabric fabric = {
		.fid = {.fid = {FI_CLASS_FABRIC, context, &fid_ops}, .ops = &fabric_ops},
		.profile = profile_of_fabric(attr->name),
		.knobs = knobs_read(),
		.api_version = attr->api_version,
	};
	if (!fabric.profile)
		return -FI_ENODATA;
	fabric.board = map_board(fabric.knobs.board);
	if (!fabric.board)
		return -errno;
	*made = duplicate(&fabric, sizeof fabric);
	return 0;
}

static int get_info(uint32_t version, const char *node, const char *service, uint64_t flags,
		    const struct fi_info *hints, struct fi_info **list)
{
	(void)version;
	return node || service ? -FI_ENODATA : info_list(chosen, flags, hints, list);
}

__attribute__((visibility("default"))) struct fi_provider *fi_prov_ini(void);

struct fi_provider *fi_prov_ini(void)
{
	/* Of two providers with one name, libfabric hides the one with the lower version. */
	static struct fi_provider provider = {
		.version = FI_VERSION(9999, 0),
		.getinfo = get_info,
		.fabric = open_fabric,
	};
	const char *name = getenv("STRICT_PROFILE");
	if (!name || !*name)
		return NULL;
	chosen = profile_named(name);
	if (!chosen)
		fatal("STRICT_PROFILE names no profile: \"%s\"", name);
	provider.name = chosen->provider;
	provider.fi_version = fi_version();
	return &provider;
}
