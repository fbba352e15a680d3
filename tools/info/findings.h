/* Keeps what fabrt_survey reports, and whether a runtime opens. */
#ifndef INFO_FINDINGS_H
#define INFO_FINDINGS_H

#include <fabrt/info.h>

#include <stdbool.h>

enum {
	LINE_SIZE = 512,
	WORD_SIZE = 128,
};

/* A copy of a fabrt_finding_t. */
struct finding {
	uint32_t kind;
	bool usable;
	bool pins;
	uint32_t native;
	size_t native_from;
	char detail[LINE_SIZE];
	char name[WORD_SIZE], version[WORD_SIZE], endpoint[WORD_SIZE], pci[WORD_SIZE];
};

struct findings {
	struct finding *at;
	size_t count;
	char error[LINE_SIZE]; /* why a runtime would be of no use; empty if it would work */
};

void findings_gather(struct findings *findings, const char *settings);
void findings_free(struct findings *findings);

/* The first usable one of this kind, or NULL. The local rail only if there is no other. */
const struct finding *findings_best(const struct findings *findings, uint32_t kind);
bool finding_is_local(const struct finding *finding);
/* How many NICs follow @p provider. */
size_t findings_nic_count(const struct findings *findings, const struct finding *provider);

#endif
