#include "card.h"

struct card *gaudi_card(void)
{
	/* The id is not 0, so that a caller which assumes 0 fails. */
	static struct card card = {.hbm = {BUS_GAUDI, .device = 3}};
	return &card;
}
