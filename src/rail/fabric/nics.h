/* Picks NICs from the list of fi_getinfo, in which each NIC appears many times. */
#ifndef FABRT_RAIL_FABRIC_NICS_H
#define FABRT_RAIL_FABRIC_NICS_H

#include "rail/fabric/provider.h"

struct nics {
	unsigned count;
	const struct fi_info *at[MAX_RAILS];
};

/* Picks one fi_info for each NIC that the nics setting, @wanted, names; or, if it is empty, for
 * every NIC that suits the best one. Returns -ENODEV if a NIC is missing. The entries give the
 * NICs' default addresses. */
int nics_pick(const struct provider *provider, const struct fi_info *list, const char *wanted,
	      struct nics *nics);

/* Whether endpoints opened from @info and from @model could communicate, given IP addresses of the
 * same family. */
bool nics_are_compatible(const struct provider *provider, const struct fi_info *info,
			 const struct fi_info *model);

/* Finds the NICs of @list that nics_pick has left out of @picked, though @wanted was empty. */
void nics_list_left_out(const struct provider *provider, const struct fi_info *list,
			const struct nics *picked, struct nics *left_out);
/* The reason for one of those, as a sentence without its subject: "has no ...". */
const char *nics_why_left_out(const struct fi_info *list, const struct nics *picked,
			      const struct fi_info *nic);

#endif
