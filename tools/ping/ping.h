/* fabrt ping: connects to any listener, and times round trips to its loop. */
#ifndef PING_PING_H
#define PING_PING_H

int ping_main(int argc, char **argv);

#endif
