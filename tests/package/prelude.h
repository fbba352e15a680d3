/* What a fragment of the manual may use without declaring it. A fragment's own declarations win. */
#include <fabrt/fabrt.h>

extern fabrt_t *rt;
extern fabrt_peer_t peer;
extern fabrt_mem_t mem;
extern fabrt_key_t key, their_key;
extern fabrt_op_t op;
extern fabrt_atomic_t unlock;
extern const fabrt_result_t *result, *reply;
extern const fabrt_message_t *message, *call;

extern void *arg, *data, *record, *blocks, *gpu_pointer;
extern size_t len, size;
extern uint64_t offset, request_id;

enum {
	GET_KEY = 1,
	RELEASE
};

void on_key(void *, const fabrt_result_t *);
void on_read(void *, const fabrt_result_t *);
void on_written(void *, const fabrt_result_t *);
void unlocked(void *, const fabrt_result_t *);
