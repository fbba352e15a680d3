/* fabrt info: shows what this host offers a runtime, and why any provider or NIC is skipped. */
#include "../examples/device/device.h"
#include "cli.h"
#include "json.h"

#include <fabrt/info.h>
#include <fabrt/runtime.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

enum {
	LINE_SIZE = 512,
	WORD_SIZE = 128,
	VALUE_SIZE = 1024,
};

/* A copy of a fabrt_finding_t. */
struct finding {
	uint32_t kind;
	bool usable;
	bool pins;
	uint32_t native;
	size_t native_from;
	char detail[LINE_SIZE], why_staged[LINE_SIZE];
	char name[WORD_SIZE], version[WORD_SIZE], endpoint[WORD_SIZE], pci[WORD_SIZE];
	char value[VALUE_SIZE], source[WORD_SIZE];
};

struct findings {
	struct finding *at;
	size_t count;
	char error[LINE_SIZE]; /* Why a runtime would not work; empty if it would. */
};

struct host {
	struct utsname kernel;
	struct rlimit memlock, fds;
};

static void record_error(struct findings *findings, const char *error)
{
	if (!findings->error[0])
		snprintf(findings->error, sizeof findings->error, "%s", error);
}

static void add_finding(void *arg, const fabrt_finding_t *found)
{
	struct findings *findings = arg;
	struct finding *grown = reallocarray(findings->at, findings->count + 1, sizeof *grown);

	if (!grown) {
		record_error(findings, "out of memory");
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
	snprintf(kept->why_staged, sizeof kept->why_staged, "%s", found->why_staged);
	snprintf(kept->name, sizeof kept->name, "%s", found->name);
	snprintf(kept->version, sizeof kept->version, "%s", found->version);
	snprintf(kept->endpoint, sizeof kept->endpoint, "%s", found->endpoint);
	snprintf(kept->pci, sizeof kept->pci, "%s", found->pci);
	snprintf(kept->value, sizeof kept->value, "%s", found->value);
	snprintf(kept->source, sizeof kept->source, "%s", found->source);
}

static void findings_free(struct findings *findings)
{
	free(findings->at);
}

static bool finding_is_local(const struct finding *finding)
{
	return finding->kind == FABRT_FOUND_PROVIDER && !strcmp(finding->name, "local");
}

/* Returns the first usable finding of this kind, or NULL. Returns the local rail only if no other
 * provider is usable. */
static const struct finding *findings_best(const struct findings *findings, uint32_t kind)
{
	const struct finding *best = NULL;

	for (size_t i = 0; i < findings->count && (!best || finding_is_local(best)); i++)
		if (findings->at[i].kind == kind && findings->at[i].usable)
			best = &findings->at[i];
	return best;
}

/* If CUDA has failed to start, the survey learns only that CUDA is not initialised. */
static void explain_cuda_failure(struct findings *findings, const char *cause)
{
	for (size_t i = 0; i < findings->count; i++) {
		struct finding *finding = &findings->at[i];

		if (finding->kind == FABRT_FOUND_DEVICE && !strcmp(finding->name, "CUDA"))
			snprintf(finding->detail, sizeof finding->detail, "%s", cause);
	}
}

static void findings_gather(struct findings *findings, const char *settings)
{
	fabrt_t *rt = NULL;

	/* The survey asks only loaded drivers. CUDA is last, so device_error() is about CUDA. */
	gaudi_driver.load();
	bool has_cuda = cuda_driver.load();
	*findings = (struct findings){0};
	if (fabrt_survey(settings, add_finding, findings) < 0 || fabrt_open(&rt, settings) < 0)
		record_error(findings, fabrt_error());
	fabrt_close(rt);
	if (!has_cuda)
		explain_cuda_failure(findings, device_error());
	/* fabrt_open alone proves too little: some rails only open with the first peer. */
	if (!findings_best(findings, FABRT_FOUND_PROVIDER))
		record_error(findings, "no provider opens, so no peer could connect");
}

/* Counts the provider's NICs, which follow it in the array. */
static size_t findings_nic_count(const struct findings *findings, const struct finding *provider)
{
	const struct finding *nic = provider + 1;

	while (nic < findings->at + findings->count && nic->kind == FABRT_FOUND_NIC)
		nic++;
	return (size_t)(nic - provider - 1);
}

static void host_read(struct host *host)
{
	/* These fail only for a bad argument. */
	uname(&host->kernel);
	getrlimit(RLIMIT_MEMLOCK, &host->memlock);
	getrlimit(RLIMIT_NOFILE, &host->fds);
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* The output ends up in bug reports, so also hide misspelt names and values such as
 * "secret=...". */
static bool may_hold_secret(const char *name, const char *value)
{
	return strcmp(name, "FABRT_SECRET_FILE") != 0 &&
	       (strcasestr(name, "secr") || strcasestr(name, "key") || strcasestr(value, "secret"));
}

/* Calls @p fn for each variable that fabrt or libfabric would read. A secret's value is withheld.
 */
static void host_each_variable(void (*fn)(void *arg, const char *name, const char *value),
			       void *arg)
{
	for (char **entry = environ; *entry; entry++) {
		const char *equals = strchr(*entry, '=');
		char name[128];

		if (!equals || !equals[1] ||
		    !(starts_with(*entry, "FABRT_") || starts_with(*entry, "FI_")))
			continue;
		snprintf(name, sizeof name, "%.*s", (int)(equals - *entry), *entry);
		fn(arg, name, may_hold_secret(name, equals + 1) ? "(withheld)" : equals + 1);
	}
}

static void put_usability(struct json *json, const struct finding *finding)
{
	json_text(json, "name", finding->name);
	json_bool(json, "usable", finding->usable);
	json_text(json, "why", finding->detail);
}

static void put_capabilities(struct json *json, const struct finding *finding)
{
	if (!finding->usable)
		return;
	json_bool(json, "native_rma", finding->native & FABRT_NATIVE_RMA);
	if (finding->native & FABRT_NATIVE_RMA)
		json_count(json, "native_from", finding->native_from);
	else
		json_null(json, "native_from");
	json_bool(json, "native_devices", finding->native & FABRT_NATIVE_DEVICES);
	json_text(json, "why_staged", finding->why_staged);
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
		put_usability(json, &findings->at[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void put_settings(struct json *json, const struct findings *findings)
{
	json_open(json, "settings", '{');
	for (size_t i = 0; i < findings->count; i++) {
		if (findings->at[i].kind != FABRT_FOUND_SETTING)
			continue;
		json_open(json, findings->at[i].name, '{');
		json_text(json, "value", findings->at[i].value);
		json_text(json, "source", findings->at[i].source);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static bool finding_is_ignored_variable(const struct finding *finding)
{
	return finding->kind == FABRT_FOUND_VARIABLE && !finding->usable;
}

static void put_ignored_variables(struct json *json, const struct findings *findings)
{
	json_open(json, "ignored_variables", '{');
	for (size_t i = 0; i < findings->count; i++)
		if (finding_is_ignored_variable(&findings->at[i]))
			json_text(json, findings->at[i].name, findings->at[i].detail);
	json_close(json, '}');
}

static void put_provider(struct json *json, const struct finding *provider, size_t nic_count)
{
	json_open(json, NULL, '{');
	put_usability(json, provider);
	json_text(json, "endpoint", provider->endpoint);
	put_capabilities(json, provider);
	json_open(json, "nics", '[');
	for (const struct finding *nic = provider + 1; nic <= provider + nic_count; nic++) {
		json_open(json, NULL, '{');
		put_usability(json, nic);
		json_text(json, "pci", nic->pci);
		put_capabilities(json, nic);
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

static void put_devices(struct json *json, const struct findings *findings)
{
	json_open(json, "devices", '[');
	for (size_t i = 0; i < findings->count; i++) {
		const struct finding *device = &findings->at[i];

		if (device->kind != FABRT_FOUND_DEVICE)
			continue;
		json_open(json, NULL, '{');
		put_usability(json, device);
		json_text(json, "pci", device->pci);
		json_bool(json, "native_devices", device->native & FABRT_NATIVE_DEVICES);
		json_text(json, "why_staged", device->why_staged);
		json_close(json, '}');
	}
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

static void print_json(const struct findings *findings, const struct host *host)
{
	struct json json = {0};

	json_open(&json, NULL, '{');
	json_bool(&json, "ok", !findings->error[0]);
	json_text(&json, "error", findings->error);
	put_versions(&json, findings, host);
	put_reactors(&json, findings);
	put_providers(&json, findings);
	put_devices(&json, findings);
	json_open(&json, "limits", '{');
	put_limit(&json, "memlock", host->memlock);
	put_limit(&json, "open_files", host->fds);
	json_close(&json, '}');
	json_open(&json, "environment", '{');
	host_each_variable(put_variable, &json);
	json_close(&json, '}');
	put_ignored_variables(&json, findings);
	put_settings(&json, findings);
	json_close(&json, '}');
}

#define LABEL "  %-18s "
#define FACT "      %-17s "

struct short_text {
	char text[32];
};

static struct short_text format_bytes(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct short_text word;
	size_t unit = 0;

	/* Rounds down only where that loses less than a percent. */
	for (; unit + 1 < COUNT_OF(units) && bytes >= 1024; unit++, bytes /= 1024)
		if (bytes % 1024 != 0 && bytes < 100 * 1024)
			break;
	snprintf(word.text, sizeof word.text, "%" PRIu64 " %s", bytes, units[unit]);
	return word;
}

static struct short_text format_count(uint64_t count)
{
	struct short_text word;

	snprintf(word.text, sizeof word.text, "%" PRIu64, count);
	return word;
}

static void print_library(const struct findings *findings, const struct finding *library)
{
	(void)findings;
	printf(LABEL "%s\n", library->name, library->version);
}

static void print_usability(const struct findings *findings, const char *label,
			    const struct finding *finding)
{
	if (!finding->usable)
		printf(LABEL "passed over: %s\n", label, finding->detail);
	else if (finding_is_local(finding))
		printf(LABEL "usable, and preferred for peers on this host\n", label);
	else if (finding->kind == FABRT_FOUND_PROVIDER && !strcmp(finding->name, "socket"))
		printf(LABEL "usable, as the last resort: it needs only the dialled port\n", label);
	else if (finding == findings_best(findings, finding->kind))
		printf(LABEL "usable, and preferred\n", label);
	else
		printf(LABEL "usable\n", label);
}

static void print_reactor(const struct findings *findings, const struct finding *reactor)
{
	print_usability(findings, reactor->name, reactor);
}

static void print_staging(const struct finding *finding)
{
	printf(FACT, "device memory");
	if (!(finding->native & FABRT_NATIVE_DEVICES))
		printf("emulated: staged through host memory, because %s\n", finding->why_staged);
	else
		printf("native%s%s\n", finding->why_staged[0] ? ", but " : "", finding->why_staged);
}

static void print_capabilities(const struct finding *provider)
{
	printf(FACT, "writes and reads");
	if (!(provider->native & FABRT_NATIVE_RMA))
		puts("emulated: copied through messages");
	else if (provider->native_from <= 1)
		puts("native");
	else
		printf("native from %s; smaller ones are emulated\n",
		       format_bytes(provider->native_from).text);
	print_staging(provider);
	printf(FACT "%s\n", "atomics", "emulated: the owner's CPU applies them");
	printf(FACT "%s\n", "waking",
	       provider->native & FABRT_NATIVE_WAKE ? "native" : "emulated: polled while idle");
	printf(FACT "%s\n", "regions",
	       provider->pins ? "pinned, within the memlock limit" : "not pinned");
}

static void print_nic(const struct finding *provider, const struct finding *nic)
{
	printf(FACT "%s%s%s", "NIC", nic->name, nic->pci[0] ? " at " : "", nic->pci);
	if (!nic->usable)
		printf(", passed over: %s", nic->detail);
	else if (nic->native != provider->native)
		printf(", whose writes and reads are %s",
		       nic->native & FABRT_NATIVE_RMA ? "native" : "emulated");
	putchar('\n');
}

static void print_provider(const struct findings *findings, const struct finding *provider)
{
	char label[3 * WORD_SIZE];

	snprintf(label, sizeof label, "%s (%s)", provider->name, provider->endpoint);
	print_usability(findings, label, provider);
	if (provider->usable)
		print_capabilities(provider);
	for (size_t i = 1; i <= findings_nic_count(findings, provider); i++)
		print_nic(provider, provider + i);
}

static void print_device(const struct findings *findings, const struct finding *device)
{
	if (!device->usable) {
		print_usability(findings, device->name, device);
		return;
	}
	if (device->detail[0])
		printf(LABEL "not checked: %s\n", device->name, device->detail);
	else
		printf(LABEL "usable%s%s\n", device->name, device->pci[0] ? ", at " : "",
		       device->pci);
	print_staging(device);
}

/* Omits the heading of an empty section. Bad settings end the survey early, and a bare heading
 * would suggest that the host has nothing of that kind. */
static void print_section(const struct findings *findings, const char *heading, uint32_t kind,
			  void (*print)(const struct findings *, const struct finding *))
{
	size_t printed = 0;

	for (size_t i = 0; i < findings->count; i++) {
		if (findings->at[i].kind != kind)
			continue;
		if (printed++ == 0)
			puts(heading);
		print(findings, &findings->at[i]);
	}
}

static void print_limit(const char *name, struct rlimit limit,
			struct short_text (*format)(uint64_t), const char *remark)
{
	printf(LABEL "%s", name,
	       limit.rlim_cur == RLIM_INFINITY ? "unlimited" : format(limit.rlim_cur).text);
	if (limit.rlim_max != limit.rlim_cur)
		printf(" (hard limit: %s)",
		       limit.rlim_max == RLIM_INFINITY ? "none" : format(limit.rlim_max).text);
	printf("; %s\n", remark);
}

static const char *memlock_remark(const struct findings *findings, struct rlimit memlock)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->at[i].pins)
			return memlock.rlim_cur == RLIM_INFINITY
				       ? "any region can be pinned"
				       : "a region counts once for each rail: raise it with "
					 "'ulimit -l'";
	return "no usable provider pins regions";
}

static void print_setting(const struct findings *findings, const struct finding *setting)
{
	(void)findings;
	printf(LABEL "%s", setting->name, setting->value[0] ? setting->value : "(not set)");
	if (strcmp(setting->source, "default") != 0)
		printf(", from the %s", setting->source);
	putchar('\n');
}

struct variables {
	const struct findings *findings;
	size_t printed;
};

static void print_variable(void *arg, const char *name, const char *value)
{
	struct variables *variables = arg;
	const struct findings *findings = variables->findings;

	if (variables->printed++ == 0)
		puts("Environment");
	printf("  %s=%s", name, value);
	for (size_t i = 0; i < findings->count; i++)
		if (finding_is_ignored_variable(&findings->at[i]) &&
		    !strcmp(findings->at[i].name, name))
			printf("  (ignored: %s)", findings->at[i].detail);
	putchar('\n');
}

static void print_text(const struct findings *findings, const struct host *host)
{
	print_section(findings, "Versions", FABRT_FOUND_LIBRARY, print_library);
	printf(LABEL "%s\n", host->kernel.sysname, host->kernel.release);
	print_section(findings, "Reactors", FABRT_FOUND_REACTOR, print_reactor);
	print_section(findings, "Providers", FABRT_FOUND_PROVIDER, print_provider);
	print_section(findings, "Devices", FABRT_FOUND_DEVICE, print_device);
	puts("Limits");
	print_limit("memlock", host->memlock, format_bytes,
		    memlock_remark(findings, host->memlock));
	print_limit("open files", host->fds, format_count,
		    "a peer takes two on tcp, and four on the local rail");
	print_section(findings, "Settings", FABRT_FOUND_SETTING, print_setting);
	host_each_variable(print_variable, &(struct variables){.findings = findings});
}

static const char help[] =
	"Usage: fabrt info [-o SETTINGS] [--json]\n"
	"\n"
	"Shows what a runtime would find on this host: versions, io_uring, providers and their\n"
	"NICs, what is native on each, why any is not used, accelerators, the limits on memory\n"
	"and fds, the settings in effect, and the FABRT_ variables that have no effect.\n"
	"Run it as the user of your program, in its container and with its environment.\n"
	"\n"
	"Options\n"
	"  -o, --options SETTINGS  for fabrt_open, such as 'provider=efa'\n"
	"      --json              print one JSON object\n"
	"  -h, --help\n"
	"\n"
	"Exit status: 0 if a runtime would work, 1 if not, 2 for bad arguments.\n";

enum {
	OPTION_JSON = 256,
};

static const struct option long_options[] = {
	{"options", required_argument, NULL, 'o'},
	{"json", no_argument, NULL, OPTION_JSON},
	{"help", no_argument, NULL, 'h'},
	{0},
};

struct request {
	const char *settings;
	bool json;
};

static bool handle_option(void *arg, int option, char *value)
{
	struct request *request = arg;

	if (option == OPERAND)
		return print_error("unexpected argument '%s'; settings go after -o", value);
	if (option == 'o')
		request->settings = value;
	else
		request->json = true;
	return true;
}

static bool show(const struct request *request)
{
	struct findings findings;
	struct host host;

	findings_gather(&findings, request->settings);
	host_read(&host);
	(request->json ? print_json : print_text)(&findings, &host);
	fflush(stdout); /* The error must come last, even through a pipe. */
	bool works = !findings.error[0] || print_error("no runtime works here: %s", findings.error);
	findings_free(&findings);
	return works;
}

int info_main(int argc, char **argv)
{
	static const struct syntax syntax = {help, "-:o:h", long_options, handle_option, NULL};
	struct request request = {0};
	int status;

	if (!parse_arguments(&syntax, argc, argv, &request, &status))
		return status;
	return show(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}
