#include "card.h"

struct card *gaudi_card(void)
{
	/* Its id is not 0, so that a caller who assumes one is found out. */
	static struct card card = {.hbm = {BUS_GAUDI, .device = 3}};
	return &card;
}
