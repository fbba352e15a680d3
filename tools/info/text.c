/* fabrt info, for people. */
#include "print.h"

#include "../cli.h"

#include <inttypes.h>
#include <stdio.h>

#define LABEL "  %-18s "
#define FACT "      %-17s "

struct word {
	char text[32];
};

static struct word in_bytes(uint64_t bytes)
{
	static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct word word;
	size_t unit = 0;

	/* Rounds down only where that loses less than a percent. */
	for (; unit + 1 < COUNT_OF(units) && bytes >= 1024; unit++, bytes /= 1024)
		if (bytes % 1024 != 0 && bytes < 100 * 1024)
			break;
	snprintf(word.text, sizeof word.text, "%" PRIu64 " %s", bytes, units[unit]);
	return word;
}

static struct word in_units(uint64_t count)
{
	struct word word;

	snprintf(word.text, sizeof word.text, "%" PRIu64, count);
	return word;
}

static void print_library(const struct findings *findings, const struct finding *library)
{
	(void)findings;
	printf(LABEL "%s\n", library->name, library->version);
}

static void print_verdict(const struct findings *findings, const char *label,
			  const struct finding *finding)
{
	if (!finding->usable)
		printf(LABEL "passed over: %s\n", label, finding->detail);
	else if (finding_is_local(finding))
		printf(LABEL "usable, and preferred for peers on this host\n", label);
	else if (finding == findings_best(findings, finding->kind))
		printf(LABEL "usable, and preferred\n", label);
	else
		printf(LABEL "usable\n", label);
}

static void print_reactor(const struct findings *findings, const struct finding *reactor)
{
	print_verdict(findings, reactor->name, reactor);
}

static void print_abilities(const struct finding *provider)
{
	printf(FACT, "writes and reads");
	if (!(provider->native & FABRT_NATIVE_RMA))
		puts("emulated: copied through messages");
	else if (provider->native_from <= 1)
		puts("native");
	else
		printf("native from %s; smaller ones are emulated\n",
		       in_bytes(provider->native_from).text);
	printf(FACT "%s\n", "device memory",
	       provider->native & FABRT_NATIVE_DEVICES ? "native"
						       : "emulated: staged through host memory");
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
	print_verdict(findings, label, provider);
	if (provider->usable)
		print_abilities(provider);
	for (size_t i = 1; i <= findings_nic_count(findings, provider); i++)
		print_nic(provider, provider + i);
}

/* Bad settings end a survey early; a heading over nothing would say that there are none. */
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

static void print_limit(const char *name, struct rlimit limit, struct word (*spell)(uint64_t),
			const char *remark)
{
	printf(LABEL "%s", name,
	       limit.rlim_cur == RLIM_INFINITY ? "unlimited" : spell(limit.rlim_cur).text);
	if (limit.rlim_max != limit.rlim_cur)
		printf(" (hard limit: %s)",
		       limit.rlim_max == RLIM_INFINITY ? "none" : spell(limit.rlim_max).text);
	printf("; %s\n", remark);
}

static const char *memlock_remark(const struct findings *findings, struct rlimit memlock)
{
	for (size_t i = 0; i < findings->count; i++)
		if (findings->at[i].pins)
			return memlock.rlim_cur == RLIM_INFINITY
				       ? "any region can be pinned"
				       : "all regions must fit: raise it with 'ulimit -l'";
	return "no usable provider pins regions";
}

static void print_variable(void *printed, const char *name, const char *value)
{
	if ((*(size_t *)printed)++ == 0)
		puts("Environment");
	printf("  %s=%s\n", name, value);
}

void print_text(const struct findings *findings, const struct host *host)
{
	print_section(findings, "Versions", FABRT_FOUND_LIBRARY, print_library);
	printf(LABEL "%s\n", host->kernel.sysname, host->kernel.release);
	print_section(findings, "Reactors", FABRT_FOUND_REACTOR, print_reactor);
	print_section(findings, "Providers", FABRT_FOUND_PROVIDER, print_provider);
	puts("Limits");
	print_limit("memlock", host->memlock, in_bytes, memlock_remark(findings, host->memlock));
	print_limit("open files", host->fds, in_units,
		    "a peer takes two on tcp, and four on the local rail");
	host_each_variable(print_variable, &(size_t){0});
}
