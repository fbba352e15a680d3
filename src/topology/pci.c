#include "topology/pci.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool parse_field(const char **text, char stop, unsigned long max, unsigned long *value)
{
	char *end;
	*value = strtoul(*text, &end, 16);
	bool parsed = isxdigit((unsigned char)**text) && *end == stop && *value <= max;
	*text = end + 1;
	return parsed;
}

struct pci_id pci_parse(const char *text)
{
	unsigned long domain = 0, bus, device, function;
	bool has_domain = strchr(text, ':') != strrchr(text, ':');
	if ((has_domain && !parse_field(&text, ':', UINT32_MAX, &domain)) ||
	    !parse_field(&text, ':', 0xff, &bus) || !parse_field(&text, '.', 0x1f, &device) ||
	    !parse_field(&text, '\0', 7, &function))
		return (struct pci_id){0};
	return (struct pci_id){(uint32_t)domain, (uint8_t)bus, (uint8_t)device, (uint8_t)function,
			       true};
}

struct pci_text pci_format(struct pci_id id)
{
	struct pci_text made = {""};
	if (id.known)
		snprintf(made.text, sizeof made.text, "%04x:%02x:%02x.%x", id.domain, id.bus,
			 id.device, id.function);
	return made;
}
