#include "findings.h"

#include <fabrt/runtime.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void note_error(struct findings *findings, const char *error)
{
	if (!findings->error[0])
		snprintf(findings->error, sizeof findings->error, "%s", error);
}

static void keep(void *arg, const fabrt_finding_t *found)
{
	struct findings *findings = arg;
	struct finding *grown = reallocarray(findings->at, findings->count + 1, sizeof *grown);

	if (!grown) {
		note_error(findings, "out of memory");
		return;
	}
	findings->at = grown;
	struct finding *kept = &grown[findings->count++];
	*kept = (struct finding){.kind = found->kind,
				 .usable = found->status == 0,
				 .pins = found->pins,
				 .native = found->native,
				 .native_from = found->native_from};
	snprintf(kept->detail, sizeof kept->detail, "%s", found->detail);
	snprintf(kept->name, sizeof kept->name, "%s", found->name);
	snprintf(kept->version, sizeof kept->version, "%s", found->version);
	snprintf(kept->endpoint, sizeof kept->endpoint, "%s", found->endpoint);
	snprintf(kept->pci, sizeof kept->pci, "%s", found->pci);
}

void findings_gather(struct findings *findings, const char *settings)
{
	fabrt_t *rt = NULL;

	*findings = (struct findings){0};
	if (fabrt_survey(settings, keep, findings) < 0 || fabrt_open(&rt, settings) < 0)
		note_error(findings, fabrt_error());
	fabrt_close(rt);
	/* A runtime opens some rails only with its first peer. */
	if (!findings_best(findings, FABRT_FOUND_PROVIDER))
		note_error(findings, "no provider opens, so no peer could connect");
}

void findings_free(struct findings *findings)
{
	free(findings->at);
}

bool finding_is_local(const struct finding *finding)
{
	return finding->kind == FABRT_FOUND_PROVIDER && !strcmp(finding->name, "local");
}

const struct finding *findings_best(const struct findings *findings, uint32_t kind)
{
	const struct finding *best = NULL;

	for (size_t i = 0; i < findings->count && (!best || finding_is_local(best)); i++)
		if (findings->at[i].kind == kind && findings->at[i].usable)
			best = &findings->at[i];
	return best;
}

size_t findings_nic_count(const struct findings *findings, const struct finding *provider)
{
	const struct finding *nic = provider + 1;

	while (nic < findings->at + findings->count && nic->kind == FABRT_FOUND_NIC)
		nic++;
	return (size_t)(nic - provider - 1);
}
