/* The socket rail: carries a peer's frames on its control connection. */
#include "rail/rail.h"

bool socket_discover(struct transport *transport)
{
	(void)transport;
	return false;
}
