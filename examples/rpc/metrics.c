#include "metrics.h"

#include <errno.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The known metrics. These names omit the prefix "fabrt_" and a counter's suffix "_total". */
static const struct family {
	const char *name;
	const char *type;
	const char *help;
} families[] = {
	{"bytes_staged", "counter", "Bytes copied to or from a device."},
	{"frames_received", "counter", "Frames received."},
	{"frames_resent", "counter", "Frames sent again after a link had failed."},
	{"frames_sent", "counter", "Frames sent."},
	{"ops_emulated", "counter", "Writes and reads with a piece that travelled in frames."},
	{"ops_mapped", "counter", "Writes, reads and atomics on a mapping of a peer's memory."},
	{"ops_native", "counter", "Writes and reads with a piece that used the provider's RMA."},
	{"peers_open", "gauge", "Peers that are up or connecting."},
	{"rail_doorbells", "counter", "Times that the provider was told to start posts."},
	{"rail_posts", "counter", "Sends, writes and reads posted."},
	{"rail_rx_bytes", "counter", "Bytes of frames, writes and reads that have arrived."},
	{"rail_tx_bytes", "counter", "Bytes of frames, writes and reads that have left."},
};

/* A newer libfabrt may have counters that are not listed above. */
static const struct family unknown_family = {NULL, "untyped", "A value of fabrt_stats."};

struct sample {
	char name[64];
	char labels[48];
	uint64_t value;
};

/* The samples of one scrape. The runtimes' threads add to it one at a time. */
struct scrape {
	struct sample *samples;
	size_t count;
	bool failed;
	unsigned thread;
	sem_t answered;
};

/* "rail.0.tx_bytes" becomes rail_tx_bytes, with the label rail="0". */
static void name_sample(struct sample *sample, const char *name, unsigned thread)
{
	char rail[11];
	int prefix_len = 0;

	if (sscanf(name, "rail.%10[0-9].%n", rail, &prefix_len) == 1 && prefix_len > 0) {
		snprintf(sample->name, sizeof sample->name, "rail_%s", name + prefix_len);
		snprintf(sample->labels, sizeof sample->labels, "thread=\"%u\",rail=\"%s\"", thread,
			 rail);
	} else {
		snprintf(sample->name, sizeof sample->name, "%s", name);
		snprintf(sample->labels, sizeof sample->labels, "thread=\"%u\"", thread);
	}
	for (char *dot; (dot = strchr(sample->name, '.'));)
		*dot = '_';
}

static void add_sample(void *arg, const char *name, uint64_t value)
{
	struct scrape *scrape = arg;
	struct sample *samples = reallocarray(scrape->samples, scrape->count + 1, sizeof *samples);

	if (!samples) {
		scrape->failed = true;
		return;
	}
	scrape->samples = samples;
	name_sample(&samples[scrape->count], name, scrape->thread);
	samples[scrape->count++].value = value;
}

/* Runs on the runtime's thread, which is the only thread that may call fabrt_stats. */
static void collect_stats(void *arg, const fabrt_result_t *posted)
{
	struct scrape *scrape = arg;

	if (fabrt_stats(posted->rt, add_sample, scrape) < 0)
		scrape->failed = true;
	sem_post(&scrape->answered);
}

static void collect_from(struct scrape *scrape, fabrt_t *rt)
{
	if (fabrt_post(rt, collect_stats, scrape) < 0)
		scrape->failed = true;
	else
		while (sem_wait(&scrape->answered) < 0 && errno == EINTR)
			continue;
}

static const struct family *family_of(const struct sample *sample)
{
	for (size_t i = 0; i < sizeof families / sizeof *families; i++)
		if (strcmp(families[i].name, sample->name) == 0)
			return &families[i];
	return &unknown_family;
}

static void print_sample(FILE *out, const struct sample *sample, bool starts_family)
{
	const struct family *family = family_of(sample);
	const char *suffix = strcmp(family->type, "counter") == 0 ? "_total" : "";

	if (starts_family) {
		fprintf(out, "# HELP fabrt_%s%s %s\n", sample->name, suffix, family->help);
		fprintf(out, "# TYPE fabrt_%s%s %s\n", sample->name, suffix, family->type);
	}
	fprintf(out, "fabrt_%s%s{%s} %" PRIu64 "\n", sample->name, suffix, sample->labels,
		sample->value);
}

static int by_name_and_labels(const void *a, const void *b)
{
	const struct sample *first = a, *second = b;
	int order = strcmp(first->name, second->name);

	return order ? order : strverscmp(first->labels, second->labels);
}

static char *format_samples(struct sample *samples, size_t count)
{
	char *text = NULL;
	size_t len;
	FILE *out = open_memstream(&text, &len);

	if (!out)
		return NULL;
	/* Prometheus's format requires the samples of a family to be adjacent. */
	qsort(samples, count, sizeof *samples, by_name_and_labels);
	for (size_t i = 0; i < count; i++)
		print_sample(out, &samples[i],
			     i == 0 || strcmp(samples[i].name, samples[i - 1].name) != 0);
	bool failed = ferror(out);
	if (fclose(out) != 0 || failed) {
		free(text);
		return NULL;
	}
	return text;
}

char *metrics_text(fabrt_t *const *runtimes, unsigned count)
{
	struct scrape scrape = {0};

	sem_init(&scrape.answered, 0, 0);
	for (; scrape.thread < count && !scrape.failed; scrape.thread++)
		collect_from(&scrape, runtimes[scrape.thread]);
	char *text = scrape.samples && !scrape.failed ? format_samples(scrape.samples, scrape.count)
						      : NULL;
	sem_destroy(&scrape.answered);
	free(scrape.samples);
	return text;
}
