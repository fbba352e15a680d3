/* fabrt info: shows what this host offers a runtime, and why anything is passed over. */
#ifndef INFO_INFO_H
#define INFO_INFO_H

int info_main(int argc, char **argv);

#endif
