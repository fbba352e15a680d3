/* Tries kinds of rail as a runtime would, and reports on them for fabrt_survey. */
#ifndef FABRT_RAIL_SURVEY_H
#define FABRT_RAIL_SURVEY_H

#include <fabrt/info.h>

#include "rail/rail.h"

struct survey {
	struct loop *loop; /* which never turns; NULL until the settings have been read */
	fabrt_finding_fn fn;
	void *arg;
};

struct nic_label {
	const char *name;
	struct pci_id pci;
};

/* Fills in the texts that are NULL. */
void survey_report(const struct survey *survey, fabrt_finding_t finding);
/* Reports a provider that cannot be used, with error_text() as the reason. */
void survey_unusable(const struct survey *survey, const struct offer *offer, int status);
/* Reports the kind and then its @count NICs, which may be none. */
void survey_transport(const struct survey *survey, const struct transport *transport,
		      const struct nic_label *nics, unsigned count);

/* Reports the local rail and libfabric's providers. */
void survey_providers(const struct survey *survey);
/* Reports each of libfabric's providers that the settings would try, and any others that it has. */
void fabric_survey(const struct survey *survey);

static inline const char *endpoint_name(const struct offer *offer)
{
	return offer->connectionless ? "rdm" : "msg";
}

#endif
