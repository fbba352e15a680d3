/* Each provider that the loaded libfabric offers on loopback either works or is refused. */
#include <rdma/fabric.h>

#include "rails.h"

enum {
	IDLE_MS = 300,
	MAX_IDLE_PERCENT = 15,
};

static void assert_idle_target_sleeps(void)
{
	uint64_t start_us, cpu_us;

	turn_for_ms(QUIET_MS);
	start_us = now_us();
	cpu_us = cpu_time_us(pair.target->pid);
	turn_for_ms(IDLE_MS);
	cpu_us = cpu_time_us(pair.target->pid) - cpu_us;
	assert_at_most(100 * cpu_us, MAX_IDLE_PERCENT * (now_us() - start_us));
}

static void assert_works(fabrt_t *rt, const char *settings)
{
	const size_t len = 100 * KIB;
	const uint8_t *sent = pattern_new(len, next_moment());
	uint8_t *fetched = buffer_new(len);

	pair_form(rt, target_spawn("127.0.0.1:0", settings));
	pair.peer = connect_now(rt, pair.target->address);
	assert_ok(write_now(sent, len, pair.key, 0));
	assert_bytes(pair.target_memory, sent, len);
	assert_idle_target_sleeps();

	assert_ok(fabrt_disconnect(rt, pair.peer));
	await_item(pair.target_journal, FABRT_EVENT_PEER_DOWN, 0);
	pair.peer = connect_now(rt, pair.target->address);
	assert_echoes(rt, pair.peer);
	assert_ok(read_now(fetched, len, pair.key, 0));
	assert_bytes(fetched, sent, len);
	runtime_close(rt);
	target_finish(pair.target);
}

/* Returns whether the provider works. */
static bool try_provider(const char *name, enum fi_ep_type type)
{
	const char *settings = text_new("provider=%s endpoint=%s peer_timeout_ms=30000", name,
					type == FI_EP_MSG ? "msg" : "rdm");
	fabrt_t *rt;
	int status = fabrt_open(&rt, settings);

	in_case("%s", settings);
	if (status < 0) {
		assert_status(status, -ENODEV);
		assert_says(fabrt_error(), text_new("fabrt cannot use provider '%s': ", name));
		return false;
	}
	fabrt_close(rt);
	assert_works(runtime_open(settings), settings);
	return true;
}

static bool is_first_of_its_kind(const struct fi_info *list, const struct fi_info *info)
{
	while (list->ep_attr->type != info->ep_attr->type ||
	       strcmp(list->fabric_attr->prov_name, info->fabric_attr->prov_name) != 0)
		list = list->next;
	return list == info;
}

static void free_list(void *list)
{
	fi_freeinfo(list);
}

/* A provider with a NIC of its own is left out, since its traffic could leave this host. */
static unsigned count_working(enum fi_ep_type type)
{
	struct fi_info *list;
	unsigned count = 0;

	assert_ok(unsetenv("FABRT_PROVIDER"));
	assert_ok(unsetenv("FABRT_ENDPOINT"));
	assert_ok(setenv("FI_OFI_RXM_MSG_RX_SIZE", "128", 1)); /* saves 68 MiB for each endpoint */
	assert_ok(fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, NULL, &list));
	defer(free_list, list);
	for (const struct fi_info *info = list; info; info = info->next)
		if (info->ep_attr->type == type && !info->nic && is_first_of_its_kind(list, info))
			count += try_provider(info->fabric_attr->prov_name, type);
	return count;
}

Scenario(providers, each_connected_one_works_or_is_refused)
{
	assert_at_least(count_working(FI_EP_MSG), 1); /* tcp */
}

Scenario(providers, each_connectionless_one_works_or_is_refused)
{
	assert_at_least(count_working(FI_EP_RDM), 4); /* shm, sockets, tcp;ofi_rxm, udp;ofi_rxd */
}
