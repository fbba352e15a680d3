/* The link breaks, or cannot be made, after a handshake that went well. */
#include <dlfcn.h>
#include <sys/socket.h>

#include "fault.h"

/* A dial's first connect is its control connection, and the rest are links. */
enum {
	FIRST_LINK = 2,
	SECOND_LINK
};

static struct {
	struct entrance decoy; /* The address to which the first link is redirected. If empty, no
				  connect is changed. */
	int later_errno;       /* The error with which later links fail at once, or 0. */
	int connects;
} plot;

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	int (*next)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "connect");
	int number = plot.decoy.len ? ++plot.connects : 0;

	if (number == FIRST_LINK)
		return next(fd, &plot.decoy.any, plot.decoy.len);
	if (number >= SECOND_LINK && plot.later_errno) {
		errno = plot.later_errno;
		return -1;
	}
	return next(fd, addr.__sockaddr__, len);
}

/* Connects to a new target, because connectionless links to the same rail share a connection. */
static int connect_and_break_the_first_link(int later_errno, const struct target *target,
					    fabrt_peer_t *peer)
{
	struct outcome *connected = outcome_new();
	int decoy, link;

	need_rail_sockets();
	pair_open();
	decoy = listen_like_a_rail(&plot.decoy);
	plot.later_errno = later_errno;
	assert_ok(fabrt_connect(pair.rt, target->address, peer, &connected->op));
	link = tcp_accept(decoy);
	turn_until(is_readable(link));
	close(link);
	return await(connected);
}

Scenario(relink, a_link_that_breaks_before_it_is_up_is_made_again)
{
	const struct target *target = target_start("127.0.0.1:0", NULL);
	const int connects = FIRST_LINK + (int)rail_count();
	fabrt_peer_t peer;

	assert_ok(connect_and_break_the_first_link(0, target, &peer));
	turn_until(plot.connects >= connects);
	assert_carries_data(peer, &target->shared->key);
	assert_equal(plot.connects, connects);
}

Scenario(relink, that_fails_at_once_ends_the_connect_and_harms_no_other_peer)
{
	const struct target *target = target_start("127.0.0.1:0", NULL);
	/* A connectionless link has started by the time that it connects, and so it is cut off. */
	const int status = rails_are_connectionless() ? -EHOSTDOWN : -ENETUNREACH;
	fabrt_peer_t peer;

	assert_status(connect_and_break_the_first_link(ENETUNREACH, target, &peer), status);
	assert_carries_data(pair.peer, pair.key);
}
