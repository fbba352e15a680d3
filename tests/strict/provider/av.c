#include "av.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "connection.h"

bool address_equal(struct address a, struct address b)
{
	return a.host == b.host && a.port == b.port && a.serial == b.serial;
}

union ip address_ip(struct address address)
{
	union ip ip = ip_loopback(AF_INET, address.port);
	ip.v4.sin_addr.s_addr = address.host;
	return ip;
}

struct peer *av_peer(const struct av *av, fi_addr_t index)
{
	if (index >= av->count || av->peers[index].removed)
		violation("address %" PRIu64 " is not in the AV", index);
	return &av->peers[index];
}

const struct peer *av_find(const struct av *av, struct address address)
{
	for (size_t i = av->count; i-- > 0;)
		if (address_equal(av->peers[i].address, address))
			return &av->peers[i];
	return NULL;
}

/* As on efa, inserting a known address returns its existing index, and one removal removes it. */
static fi_addr_t insert_one(struct av *av, const void *name)
{
	struct address address;
	memcpy(&address, name, sizeof address);
	union ip ip = address_ip(address), checked;
	if (!address.port || !ip_take(&checked, &ip) || checked.v4.sin_addr.s_addr != address.host)
		return FI_ADDR_NOTAVAIL;
	const struct peer *known = av_find(av, address);
	if (known && !known->removed)
		return (fi_addr_t)(known - av->peers);
	struct peer *peers = reallocarray(av->peers, av->count + 1, sizeof *peers);
	if (!peers)
		fatal("no memory for an address");
	av->peers = peers;
	av->peers[av->count] = (struct peer){.address = address};
	return av->count++;
}

static int insert(struct fid_av *fid, const void *names, size_t count, fi_addr_t *indexes,
		  uint64_t flags, void *context)
{
	(void)context;
	if (count != 1 || !indexes || flags)
		return -FI_ENOSYS;
	*indexes = insert_one(av_of(&fid->fid), names);
	return *indexes != FI_ADDR_NOTAVAIL;
}

static int remove_address(struct fid_av *fid, fi_addr_t *indexes, size_t count, uint64_t flags)
{
	if (count != 1 || flags)
		return -FI_ENOSYS;
	struct av *av = av_of(&fid->fid);
	struct peer *peer = av_peer(av, *indexes);
	if (peer->posts)
		violation("an address was removed while %u posts to it had not ended", peer->posts);
	list_each (node, &av->domain->endpoints) {
		struct endpoint *endpoint = container_of(node, struct endpoint, node);
		struct connection *connection = connection_find(endpoint, *indexes);
		if (connection && endpoint->av == av)
			connection_close(connection);
	}
	peer->removed = true;
	return 0;
}

static int close_av(struct fid *fid)
{
	struct av *av = av_of(fid);
	if (av->users)
		return -FI_EBUSY;
	av->domain->users--;
	free(av->peers);
	free(av);
	return 0;
}

OPS(fi_ops, fid_ops, .close = close_av);
OPS(fi_ops_av, av_ops, .insert = insert, .remove = remove_address);

int av_open(struct fid_domain *fid, struct fi_av_attr *attr, struct fid_av **made, void *context)
{
	struct domain *domain = domain_of(&fid->fid);
	if (profile_is_connected(domain->profile) || attr->name || attr->flags)
		return -FI_ENOSYS;
	struct av *av = allocate(sizeof *av);
	*av = (struct av){
		.fid = {.fid = {FI_CLASS_AV, context, &fid_ops}, .ops = &av_ops},
		.domain = domain,
	};
	domain->users++;
	*made = &av->fid;
	return 0;
}
