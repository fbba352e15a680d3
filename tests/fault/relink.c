/* The link breaks, or cannot be made, after a handshake that went well. */
#include <dlfcn.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include "fault.h"

/* A dial's first connect is its control connection, and the rest are links. */
enum {
	FIRST_LINK = 2,
	SECOND_LINK
};

static struct {
	int decoy_port;	  /* Where the first link goes instead; 0: all is left alone. */
	int second_errno; /* How the second fails at once; 0: it does not. */
	int connects;
} plot;

int connect(int fd, __CONST_SOCKADDR_ARG addr, socklen_t len)
{
	int (*next)(int, const struct sockaddr *, socklen_t) = dlsym(RTLD_NEXT, "connect");
	int number = plot.decoy_port ? ++plot.connects : 0;
	struct sockaddr_in decoy = {.sin_family = AF_INET,
				    .sin_port = htons((uint16_t)plot.decoy_port),
				    .sin_addr = {htonl(INADDR_LOOPBACK)}};

	if (number == FIRST_LINK)
		return next(fd, (struct sockaddr *)&decoy, sizeof(decoy));
	if (number == SECOND_LINK && plot.second_errno) {
		errno = plot.second_errno;
		return -1;
	}
	return next(fd, addr.__sockaddr__, len);
}

static int connect_and_break_the_first_link(int second_errno, fabrt_peer_t *peer)
{
	struct outcome *connected = outcome_new();
	int decoy, link;

	pair_open();
	decoy = tcp_listen(&plot.decoy_port);
	plot.second_errno = second_errno;
	assert_ok(fabrt_connect(pair.rt, pair.target->address, peer, &connected->op));
	link = tcp_accept(decoy);
	turn_until(is_readable(link));
	close(link);
	return await(connected);
}

Scenario(relink, a_link_that_breaks_before_it_is_up_is_made_again)
{
	fabrt_peer_t peer;

	assert_ok(connect_and_break_the_first_link(0, &peer));
	assert_equal(plot.connects, SECOND_LINK);
	assert_carries_data(peer, pair.key);
}

Scenario(relink, that_fails_at_once_ends_the_connect_and_harms_no_other_peer)
{
	fabrt_peer_t peer;

	assert_status(connect_and_break_the_first_link(ENETUNREACH, &peer), -ENETUNREACH);
	assert_carries_data(pair.peer, pair.key);
}
