#include "knobs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../strict.h"

static uint64_t number(const char *name, uint64_t otherwise, uint64_t max)
{
	const char *text = getenv(name);
	if (!text || !*text)
		return otherwise;
	char *end;
	uint64_t value = strtoull(text, &end, 0);
	if (*end || value > max)
		fatal("%s must be a number up to %" PRIu64 ", not \"%s\"", name, max, text);
	return value;
}

struct knobs knobs_read(void)
{
	const char *vnis = getenv("SLINGSHOT_VNIS");
	return (struct knobs){
		.nics = (unsigned)number("STRICT_NICS", 2, STRICT_MAX_NICS),
		.queue = number("STRICT_QUEUE", 64, 65536),
		.efa_tx_queue = number("FI_EFA_TX_QUEUE_SIZE", SIZE_MAX, 65536),
		.max_cq = number("STRICT_MAX_CQ", (1 << 22) - 1, UINT32_MAX),
		.cq_memory = number("STRICT_CQ_MEMORY", SIZE_MAX, SIZE_MAX),
		.vni = vnis ? (uint16_t)strtoul(vnis, NULL, 10) : 1,
		.seed = number("STRICT_SEED", 1, UINT64_MAX),
		.eagain_percent = number("STRICT_EAGAIN", 5, 100),
		.errors_per_million = number("STRICT_ERRORS", 0, 1000000),
		.give_up = number("STRICT_GIVE_UP_MS", 3000, UINT32_MAX) * MILLISECOND,
		.jitter = number("STRICT_JITTER_US", 200, UINT32_MAX) * MICROSECOND,
		.linger = number("STRICT_LINGER_US", 2000, UINT32_MAX) * MICROSECOND,
		.emulated_rma = number("STRICT_EMULATED_RMA", 0, 1),
		.hmem = number("STRICT_HMEM", 0, 1),
		.imports_dmabuf = number("STRICT_DMABUF", 0, 1),
		.lacks_sdks = number("STRICT_NO_SDKS", 0, 1),
		.refuses_devices = number("STRICT_REFUSE_DEVICES", 0, 1),
		.lacks_p2p = number("STRICT_NO_P2P", 0, 1),
		.obeys_memlock = number("STRICT_MEMLOCK", 0, 1),
		.watches_mappings = number("STRICT_WATCH_MAPPINGS", 0, 1),
		.board = getenv("STRICT_BOARD"),
	};
}

struct port knobs_port(unsigned nic)
{
	const char *ports = getenv("STRICT_PORTS");
	const char *letter = ports && nic < strlen(ports) ? &ports[nic] : "i";
	if (!strchr("ieIE", *letter))
		fatal("STRICT_PORTS must have one of i, e, I and E for each NIC, not \"%s\"",
		      ports);
	return (struct port){.is_ethernet = strchr("eE", *letter), .has_ip = strchr("ie", *letter)};
}

in_addr_t knobs_address(unsigned nic)
{
	const char *networks = getenv("STRICT_NETWORKS");
	if (!networks || nic >= strlen(networks))
		return htonl(INADDR_LOOPBACK);
	if (networks[nic] < '1' || networks[nic] > '9')
		fatal("STRICT_NETWORKS must have a digit from 1 to 9 for each NIC, not \"%s\"",
		      networks);
	in_addr_t host = (in_addr_t)number("STRICT_HOST", 1, UINT8_MAX);
	return htonl((in_addr_t)IN_LOOPBACKNET << 24 | (in_addr_t)(networks[nic] - '0') << 16 |
		     host);
}

static unsigned long pci_field(const char **text, const char *ends)
{
	char *end;
	unsigned long value = strtoul(*text, &end, 16);
	if (end == *text || !strchr(ends, *end))
		fatal("STRICT_PCI must list ids such as 0000:10:00.0, not \"%s\"", *text);
	*text = *end ? end + 1 : end;
	return value;
}

struct fi_bus_attr knobs_bus(unsigned nic)
{
	const char *text = getenv("STRICT_PCI");
	struct fi_bus_attr bus = {.bus_type = FI_BUS_PCI};
	for (unsigned i = 0; i <= nic; i++) {
		if (!text || !*text)
			return (struct fi_bus_attr){0};
		bus.attr.pci.domain_id = (uint16_t)pci_field(&text, ":");
		bus.attr.pci.bus_id = (uint8_t)pci_field(&text, ":");
		bus.attr.pci.device_id = (uint8_t)pci_field(&text, ".");
		bus.attr.pci.function_id = (uint8_t)pci_field(&text, ",");
	}
	return bus;
}
