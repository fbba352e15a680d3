/* Under the script with-cables, each side of the pair has two soft-RoCE NICs of its own, and a veth
 * pair joins nearN to farN. Packets between the guest's usual NICs never leave the driver, so a
 * test cannot interrupt them. */
#ifndef TESTS_RDMA_CABLING_H
#define TESTS_RDMA_CABLING_H

#include <stdint.h>

enum {
	CABLES = 2,
};

/* The control connection is on loopback. Rail N of each side is on cable N. */
void pair_open_cabled(const char *settings);

/* While a cable is unplugged, both of its ends drop the packets that arrive. */
void unplug(unsigned cable);
void plug(unsigned cable);

/* The bytes that the cable has carried in both directions, by the kernel's count. */
uint64_t bytes_carried(unsigned cable);

#endif
