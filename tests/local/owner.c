#include "owner.h"

#include "memfds.h"

struct owner owner;
const fabrt_atomic_t add_one = {.kind = FABRT_ATOMIC_ADD, .width = 8, .operand = 1};

static void forget_owner(void *arg)
{
	(void)arg;
	owner = (struct owner){0};
	pair = (struct pair){0};
}

void owner_listen(const char *settings)
{
	use_provider("local");
	owner.rt = runtime_open(settings);
	owner.port = fabrt_listen(owner.rt, "127.0.0.1:0");
	defer(forget_owner, NULL);
}

void owner_open(const char *settings, const char *holder_settings)
{
	owner_listen(settings);
	pair.rt = runtime_open(holder_settings);
	pair.events = events_of(pair.rt);
	pair.peer = connect_now(pair.rt, loopback_address(owner.port));
	owner.holder = await_item(events_of(owner.rt), FABRT_EVENT_PEER_UP, 0)->peer;
}

struct allocation allocate(size_t len, uint32_t access)
{
	struct allocation made;
	void *addr;

	assert_ok(fabrt_alloc(owner.rt, len, access, &addr, &made.mem));
	assert_ok(fabrt_key(owner.rt, made.mem, &made.key));
	made.addr = addr;
	return made;
}

void use_once(const struct allocation *memory)
{
	assert_ok(read_now(buffer_new(1), 1, &memory->key, 0));
}

struct allocation allocate_mapped(size_t len)
{
	struct allocation memory = allocate(len, ALL_RIGHTS);

	use_once(&memory);
	return memory;
}

struct allocation window_on(const struct allocation *of, size_t offset, size_t len, uint32_t access)
{
	struct allocation made = {.addr = of->addr + offset};

	assert_ok(fabrt_window(owner.rt, of->mem, offset, len, access, &made.mem));
	assert_ok(fabrt_key(owner.rt, made.mem, &made.key));
	return made;
}

struct outcome *start_deregister(const struct allocation *allocation)
{
	struct outcome *deregistered = outcome_new();

	assert_ok(fabrt_deregister(owner.rt, allocation->mem, &deregistered->op));
	return deregistered;
}

int await_alone(struct outcome *outcome)
{
	uint64_t deadline_ms = now_ms() + WAIT_TIMEOUT_MS;

	while (outcome->calls == 0) {
		cr_assert_lt(now_ms(), deadline_ms, "the operation waits for the owner");
		cr_assert_geq(fabrt_step(pair.rt, 100), 0);
	}
	return outcome->result.status;
}

size_t region_mappings(const char *permissions)
{
	FILE *maps = fopen("/proc/self/maps", "re");
	char line[512];
	size_t count = 0;

	cr_assert_not_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, REGION_MEMFD) && strstr(line, permissions);
	fclose(maps);
	return count;
}
