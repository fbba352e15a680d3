#include "rail/run.h"

int run_post_next(struct run *run, struct link *link, struct move **posted)
{
	struct move *move = list_first(&run->moves, struct move, staged);
	/* A refusal may be for lack of the very room that the unrung posts take. */
	bool more =
		move->batches && run->length > 1 && run->unrung + 1 < LONGEST_RUN && !run->refused;
	int rc = link_ops(link)->move(link, move, more);
	run->refused = rc < 0;
	if (rc < 0)
		return rc;
	list_remove(&move->staged);
	run->length--;
	run->unrung = more ? run->unrung + 1 : 0;
	*posted = move;
	return 0;
}
