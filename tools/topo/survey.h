/* What the library says of a host's devices, kept for drawing. */
#ifndef TOPO_SURVEY_H
#define TOPO_SURVEY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct device {
	char pci[24];
	char name[96];
	int numa_node;
	uint32_t *rails;
	size_t rail_count;
};

/* In the order of the bus. */
struct devices {
	struct device *at;
	size_t count;
};

struct survey {
	struct devices nics;
	struct devices accelerators;
	bool out_of_memory;
};

/* Each fills a zeroed survey or complains, and needs survey_free either way. */
bool survey_host(struct survey *survey, const char *settings);
/* Cuts @p nics up at its commas. */
bool survey_dump(struct survey *survey, const char *xml_file, char *nics);

void survey_free(struct survey *survey);

bool nic_serves(const struct device *nic, const struct device *accelerator);

#endif
