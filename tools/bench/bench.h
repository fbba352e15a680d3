/* fabrt bench: measures one kind of operation at a time, and checks its data. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

/* Returns the exit status. argv[0] is the subcommand's name. */
int bench_main(int argc, char **argv);

#endif
