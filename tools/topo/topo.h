/* fabrt topo: shows a host's accelerators, and the NICs that serve each. */
#ifndef TOPO_TOPO_H
#define TOPO_TOPO_H

int topo_main(int argc, char **argv);

#endif
