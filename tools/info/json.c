/* fabrt info, for programs. */
#include "print.h"

#include "../json.h"

static void put_verdict(struct json *json, const struct finding *finding)
{
	json_text(json, "name", finding->name);
	json_bool(json, "usable", finding->usable);
	json_text(json, "why", finding->detail);
}

static void put_abilities(struct json *json, const struct finding *finding)
{
	if (!finding->usable)
		return;
	json_bool(json, "native_rma", finding->native & FABRT_NATIVE_RMA);
	if (finding->native & FABRT_NATIVE_RMA)
		json_count(json, "native_from", finding->native_from);
	else
		json_null(json, "native_from");
	json_bool(json, "native_devices", finding->native & FABRT_NATIVE_DEVICES);
	json_bool(json, "native_wake", finding->native & FABRT_NATIVE_WAKE);
	json_bool(json, "pins", finding->pins);
}

static void put_versions(struct json *json, const struct findings *findings,
			 const struct host *host)
{
	json_open(json, "versions", '{');
	for (size_t i = 0; i < findings->count; i++)
		if (findings->at[i].kind == FABRT_FOUND_LIBRARY)
			json_text(json, findings->at[i].name, findings->at[i].version);
	json_text(json, "kernel", host->kernel.release);
	json_close(json, '}');
}

static void put_reactors(struct json *json, const struct findings *findings)
{
	json_open(json, "reactors", '[');
	for (size_t i = 0; i < findings->count; i++) {
		if (findings->at[i].kind != FABRT_FOUND_REACTOR)
			continue;
		json_open(json, NULL, '{');
		put_verdict(json, &findings->at[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_provider(struct json *json, const struct finding *provider, size_t nic_count)
{
	json_open(json, NULL, '{');
	put_verdict(json, provider);
	json_text(json, "endpoint", provider->endpoint);
	put_abilities(json, provider);
	json_open(json, "nics", '[');
	for (const struct finding *nic = provider + 1; nic <= provider + nic_count; nic++) {
		json_open(json, NULL, '{');
		put_verdict(json, nic);
		json_text(json, "pci", nic->pci);
		put_abilities(json, nic);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

static void put_providers(struct json *json, const struct findings *findings)
{
	json_open(json, "providers", '[');
	for (size_t i = 0; i < findings->count; i++)
		if (findings->at[i].kind == FABRT_FOUND_PROVIDER)
			put_provider(json, &findings->at[i],
				     findings_nic_count(findings, &findings->at[i]));
	json_close(json, ']');
}

static void put_bound(struct json *json, const char *name, rlim_t bound)
{
	if (bound == RLIM_INFINITY)
		json_null(json, name);
	else
		json_count(json, name, bound);
}

static void put_limit(struct json *json, const char *name, struct rlimit limit)
{
	json_open(json, name, '{');
	put_bound(json, "soft", limit.rlim_cur);
	put_bound(json, "hard", limit.rlim_max);
	json_close(json, '}');
}

static void put_variable(void *json, const char *name, const char *value)
{
	json_text(json, name, value);
}

void print_json(const struct findings *findings, const struct host *host)
{
	struct json json = {0};

	json_open(&json, NULL, '{');
	json_bool(&json, "ok", !findings->error[0]);
	json_text(&json, "error", findings->error);
	put_versions(&json, findings, host);
	put_reactors(&json, findings);
	put_providers(&json, findings);
	json_open(&json, "limits", '{');
	put_limit(&json, "memlock", host->memlock);
	put_limit(&json, "open_files", host->fds);
	json_close(&json, '}');
	json_open(&json, "environment", '{');
	host_each_variable(put_variable, &json);
	json_close(&json, '}');
	json_close(&json, '}');
}
