#include "rail/fabric/memory.h"

#include <inttypes.h>
#include <rdma/fi_errno.h>
#include <sys/resource.h>

#include "runtime/error.h"
#include "runtime/heap.h"
#include "runtime/log.h"

/* A short key may be taken. */
enum {
	KEYS_TO_TRY = 8
};

static bool has_mode(const struct fabric *fabric, int mode)
{
	return fabric->info->domain_attr->mr_mode & mode;
}

static bool set_control(struct fabric *fabric, int control, bool value)
{
	return !control || fi_control(&fabric->domain->fid, control, &value) == 0;
}

void memory_prepare(struct fabric *fabric)
{
	const struct provider *provider = fabric->provider;
	if (fabric->facts.piece_size == 0 ||
	    (set_control(fabric, provider->control_to_enable, true) &&
	     set_control(fabric, provider->control_to_disable, false)))
		return;
	log_line(&fabric->loop->settings, LOG_WARN,
		 "emulating transfers: %s cannot be made to forget a key", provider->name);
	fabric->facts.piece_size = 0;
}

/* Random, so that a peer cannot guess one that it was not lent. The top bit is clear, as all ones
 * means no key. */
static uint64_t choose_key(struct fabric *fabric)
{
	uint64_t key;
	entropy_take(&fabric->loop->entropy, &key, sizeof key);
	size_t size = fabric->info->domain_attr->mr_key_size;
	return size == 0 || size >= sizeof key ? key >> 1 : key >> (65 - 8 * size);
}

static int open_mr(struct fabric *fabric, void *addr, size_t len, uint64_t access,
		   struct fid_mr **mr)
{
	int rc = -FI_ENOKEY;
	for (int i = 0; i < KEYS_TO_TRY && rc == -FI_ENOKEY; i++)
		rc = fi_mr_reg(fabric->domain, addr, len, access, 0, choose_key(fabric), 0, mr,
			       NULL);
	if (rc < 0 || !has_mode(fabric, FI_MR_ENDPOINT))
		return rc;
	rc = fabric->ep ? fi_mr_bind(*mr, &fabric->ep->fid, 0) : -FI_ESHUTDOWN;
	if (rc == 0)
		rc = fi_mr_enable(*mr);
	if (rc < 0)
		fi_close(&(*mr)->fid);
	return rc;
}

static int fail_to_register(const struct fabric *fabric, int rc, size_t len)
{
	struct rlimit limit;
	if (fabric->facts.pins && (rc == -FI_ENOMEM || rc == -FI_EPERM) &&
	    getrlimit(RLIMIT_MEMLOCK, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
		return fail(-ENOMEM,
			    "cannot pin %zu bytes, and RLIMIT_MEMLOCK is %" PRIu64
			    " bytes: raise it with ulimit -l",
			    len, (uint64_t)limit.rlim_cur);
	return fabric_fail(rc, "register memory");
}

int registration_open(struct fabric *fabric, void *addr, size_t len, uint64_t access,
		      struct registration *registration)
{
	struct fid_mr *mr;
	int rc = open_mr(fabric, addr, len, access, &mr);
	if (rc < 0)
		return fail_to_register(fabric, rc, len);
	registration->mr = mr;
	registration->descriptor = fi_mr_desc(mr);
	list_append(&fabric->registrations, &registration->node);
	return 0;
}

void registration_close(struct registration *registration)
{
	if (registration->mr)
		list_remove(&registration->node);
	CLOSE_IF_OPEN(registration->mr);
}

void registrations_close_bound(struct fabric *fabric)
{
	if (!has_mode(fabric, FI_MR_ENDPOINT))
		return;
	list_each (node, &fabric->registrations)
		registration_close(container_of(node, struct registration, node));
}

int memory_expose(struct rail *rail, void *addr, size_t len, uint32_t rights,
		  struct exposure *exposure)
{
	struct fabric *fabric = fabric_of(rail);
	uint64_t access = (rights & EXPOSE_READ ? FI_REMOTE_READ : 0) |
			  (rights & EXPOSE_WRITE ? FI_REMOTE_WRITE : 0) |
			  (rights & EXPOSE_SOURCE ? FI_WRITE : 0) |
			  (rights & EXPOSE_SINK ? FI_READ : 0);
	struct registration *registration = heap_alloc(sizeof *registration);
	if (!registration)
		return fail(-ENOMEM, "no memory to register a region with a rail");
	int rc = registration_open(fabric, addr, len, access, registration);
	if (rc < 0) {
		heap_free(registration);
		return rc;
	}
	*exposure = (struct exposure){
		.rail = rail,
		.registration = registration,
		.key = fi_mr_key(registration->mr),
		.address = has_mode(fabric, FI_MR_VIRT_ADDR) ? (uintptr_t)addr : 0,
	};
	return 0;
}

void memory_conceal(struct exposure *exposure)
{
	registration_close(exposure->registration);
	heap_free(exposure->registration);
}
