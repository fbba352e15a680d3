#include "rail/survey.h"

#include <stdio.h>

#include "rail/rails.h"
#include "runtime/error.h"

/* The result of opening one rail. */
struct trial {
	int status;
	struct rail_caps caps;
	char why[ERROR_TEXT_SIZE];
};

void survey_report(const struct survey *survey, fabrt_finding_t finding)
{
	const char **texts[] = {&finding.detail, &finding.version,    &finding.endpoint,
				&finding.pci,	 &finding.why_staged, &finding.value,
				&finding.source};
	for (size_t i = 0; i < COUNT_OF(texts); i++)
		if (!*texts[i])
			*texts[i] = "";
	/* The detail may be error_text(), which any call in the callback can overwrite. */
	char detail[ERROR_TEXT_SIZE];
	snprintf(detail, sizeof detail, "%s", finding.detail);
	finding.detail = detail;
	survey->fn(survey->arg, &finding);
}

void survey_unusable(const struct survey *survey, const struct offer *offer, int status)
{
	survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_PROVIDER,
						.status = status,
						.detail = error_text(),
						.name = offer->provider,
						.endpoint = endpoint_name(offer)});
}

void survey_unusable_nic(const struct survey *survey, const struct nic_label *nic, int status)
{
	struct pci_text address = pci_format(nic->pci);
	survey_report(survey, (fabrt_finding_t){.kind = FABRT_FOUND_NIC,
						.status = status,
						.detail = error_text(),
						.name = nic->name,
						.pci = address.text});
}

/* A transport without NICs of its own is tried on loopback, which other hosts cannot reach. */
static void try_rail(struct loop *loop, const struct transport *transport, unsigned nic,
		     struct trial *trial)
{
	const union ip loopback = {
		.v4 = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}}};
	struct rail *rail;
	*trial = (struct trial){.status = transport->open(transport, loop, nic, &loopback, &rail)};
	bool opened = trial->status == 0;
	if (opened && transport->offer.connectionless) /* its caps come from the endpoint */
		trial->status = rail->ops->listen(rail, 0);
	if (trial->status == 0)
		trial->caps = *rail->caps;
	else
		snprintf(trial->why, sizeof trial->why, "%s", error_text());
	if (opened)
		rail->ops->close(rail);
}

static fabrt_finding_t finding_of(const struct trial *trial, const struct settings *settings)
{
	const struct rail_caps *caps = &trial->caps;
	fabrt_finding_t finding = {.status = trial->status, .detail = trial->why};
	if (trial->status == 0 && !caps->is_polled)
		finding.native |= FABRT_NATIVE_WAKE;
	if (trial->status == 0)
		finding.why_staged = rail_why_staged(caps, settings);
	if (caps->max_piece == 0 || settings->rma == RMA_EMULATED)
		return finding;
	finding.native |= FABRT_NATIVE_RMA | (caps->reaches_devices ? FABRT_NATIVE_DEVICES : 0);
	finding.native_from = settings->rma == RMA_NATIVE ? 1 : caps->min_native;
	finding.pins = caps->pins;
	return finding;
}

/* A runtime takes its capabilities from the first rail that opens. */
static const struct trial *first_success(const struct trial *trials, unsigned count)
{
	for (unsigned i = 0; i < count; i++)
		if (trials[i].status == 0)
			return &trials[i];
	return &trials[0];
}

void survey_transport(const struct survey *survey, const struct transport *transport,
		      const struct nic_label *nics, unsigned count)
{
	const struct settings *settings = &survey->loop->settings;
	struct trial trials[MAX_RAILS];
	unsigned tried = 0;
	do
		try_rail(survey->loop, transport, tried, &trials[tried]);
	while (++tried < transport->nics);

	fabrt_finding_t finding = finding_of(first_success(trials, tried), settings);
	finding.kind = FABRT_FOUND_PROVIDER;
	finding.name = transport->offer.provider;
	finding.endpoint = endpoint_name(&transport->offer);
	survey_report(survey, finding);
	for (unsigned i = 0; i < count; i++) {
		struct pci_text address = pci_format(nics[i].pci);
		finding = finding_of(&trials[i < tried ? i : 0], settings);
		finding.kind = FABRT_FOUND_NIC;
		finding.name = nics[i].name;
		finding.pci = address.text;
		survey_report(survey, finding);
	}
}
