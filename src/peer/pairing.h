/* The rails' part of the handshake: each side describes its rails, and chooses their addresses.
 *
 * The dialler's proof lists the addresses that its rails could take. The listener picks an address
 * for each of its own rails, and lists those in the welcome. The dialler then picks its own. */
#ifndef FABRT_PEER_PAIRING_H
#define FABRT_PEER_PAIRING_H

#include "peer/control.h"
#include "rail/rails.h"

/* Adds the addresses for the offers that @proof already has. */
void pairing_fill_proof(const struct rails *rails, const struct control *control,
			struct handshake *proof);
/* Describes @set in @welcome. */
void pairing_fill_welcome(const struct rail_set *set, const struct control *control,
			  struct handshake *welcome);

/* Finds or opens the set for the peer that has sent @message, a proof or a welcome. @bound is the
 * address of the listening socket, or NULL on the dialler. */
int pairing_get_rails(struct rails *rails, const struct transport *transport,
		      const struct control *control, const struct handshake *message,
		      const union ip *bound, struct rail_set **set);
/* Allocates the reach of each rail of @set. Sets *reach to NULL if the addresses give no reason to
 * prefer one pair of rails to another. */
int pairing_get_reach(const struct rail_set *set, const struct control *control,
		      const struct handshake *message, struct reach **reach);

#endif
