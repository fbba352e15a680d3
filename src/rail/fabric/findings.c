/* libfabric's part of a survey: watches discovery at work, then looks for what that left out. */
#include <stdio.h>
#include <string.h>

#include "rail/fabric/discovery.h"
#include "rail/fabric/location.h"
#include "rail/survey.h"
#include "runtime/error.h"

struct inquiry {
	struct observer observer;
	const struct survey *survey;
	uint64_t rows_tried; /* a bit for each */
};

static uint64_t bit_of(const struct provider *provider)
{
	return UINT64_C(1) << (provider - provider_at(0));
}

static void pass_over(const struct survey *survey, const struct provider *provider, int status)
{
	struct offer offer = {.connectionless = provider->connectionless};
	snprintf(offer.provider, sizeof offer.provider, "%.*s", (int)sizeof offer.provider - 1,
		 provider->name ? provider->name : survey->loop->settings.provider);
	survey_unusable(survey, &offer, status);
}

static void report_kind(const struct survey *survey, const struct transport *transport)
{
	const struct nics *nics = discovery_nics(transport);
	struct nic_label labels[MAX_RAILS];
	for (unsigned i = 0; i < nics->count; i++)
		labels[i] = (struct nic_label){location_device_name(nics->at[i]),
					       location_of(nics->at[i], "/sys")};
	survey_transport(survey, transport, labels, nics->count);
}

static void on_tried(struct observer *observer, const struct provider *provider, int status,
		     const struct transport *transport)
{
	struct inquiry *inquiry = container_of(observer, struct inquiry, observer);
	inquiry->rows_tried |= bit_of(provider);
	if (status < 0)
		pass_over(inquiry->survey, provider, status);
	else
		report_kind(inquiry->survey, transport);
}

/* These are not opened: shm, for one, would take over the process's signals. */
static void report_left_out(const struct inquiry *inquiry)
{
	const char *why = strcmp(inquiry->survey->loop->settings.provider, "auto") == 0
				  ? "provider=auto does not choose it"
				  : "the settings leave it out";
	const struct provider *provider;
	for (size_t i = 0; (provider = provider_at(i)); i++) {
		if (!provider->name || inquiry->rows_tried & bit_of(provider) ||
		    !discovery_finds(provider))
			continue;
		pass_over(inquiry->survey, provider,
			  fail(-ECANCELED, "%s: set provider=%s endpoint=%s", why, provider->name,
			       provider->connectionless ? "rdm" : "msg"));
	}
}

void fabric_survey(const struct survey *survey)
{
	struct inquiry inquiry = {.observer = {on_tried}, .survey = survey};
	struct transport transports[MAX_OFFERS];
	const struct settings *settings = &survey->loop->settings;
	int count = wants_only_local(settings)
			    ? 0
			    : discovery_run(settings, &inquiry.observer, transports);
	for (int i = 0; i < count; i++)
		transports[i].forget(&transports[i]);
	report_left_out(&inquiry);
}
