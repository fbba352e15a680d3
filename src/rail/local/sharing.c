#include "rail/local/sharing.h"

#include <sys/socket.h>

void local_start_sharing(struct local_link *link)
{
	const struct ring_memory *remote = link->in.memory;
	if (atomic_load(&remote->sharing_state) == SHARING_UNKNOWN)
		return;
	link->link.sharing = (struct link_sharing){.own = &link->out.memory->activity,
						   .remote = &remote->activity,
						   .remote_state = &remote->sharing_state};
}

int local_pass_memory(struct link *base, int fd, uint64_t offset)
{
	return grant_send(local_link_of(base)->socket.fd, fd, offset);
}

int local_take_memory(struct link *base, uint64_t *offset)
{
	return grant_receive(local_link_of(base)->socket.fd, offset);
}

int local_end_sharing(struct link *base)
{
	struct local_link *link = local_link_of(base);
	int fd = link->socket.fd;
	atomic_store(&link->out.memory->sharing_state, SHARING_ENDED);
	if (!atomic_load(&link->in.memory->activity.is_busy) || socket_has_ended(fd))
		return -1;
	loop_unwatch(local_rail_of(base->rail)->loop, &link->socket);
	link->socket.fd = -1;
	shutdown(fd, SHUT_WR);
	return fd;
}
