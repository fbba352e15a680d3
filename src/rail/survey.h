/* Implements fabrt_survey: opens each transport as a runtime would, and reports the results. */
#ifndef FABRT_RAIL_SURVEY_H
#define FABRT_RAIL_SURVEY_H

#include <fabrt/info.h>

#include "rail/rail.h"

struct survey {
	struct loop *loop; /* never turned; NULL until the settings have been read */
	fabrt_finding_fn fn;
	void *arg;
};

struct nic_label {
	const char *name;
	struct pci_id pci;
};

/* Passes a finding to the application. NULL strings become empty ones. */
void survey_report(const struct survey *survey, fabrt_finding_t finding);
/* Reports a provider that cannot be used, with error_text() as the reason. */
void survey_unusable(const struct survey *survey, const struct offer *offer, int status);
/* Likewise for a NIC of the transport that was reported last. */
void survey_unusable_nic(const struct survey *survey, const struct nic_label *nic, int status);
/* Tries a transport, and reports it and then its @count NICs. @count may be 0. */
void survey_transport(const struct survey *survey, const struct transport *transport,
		      const struct nic_label *nics, unsigned count);

/* Reports the libfabric providers that the settings would try, and then any others. */
void fabric_survey(const struct survey *survey);

static inline const char *endpoint_name(const struct offer *offer)
{
	return offer->connectionless ? "rdm" : "msg";
}

#endif
