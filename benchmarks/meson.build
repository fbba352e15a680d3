executable('baseline', 'baseline/connection.c', 'baseline/harness.c', 'baseline/main.c',
  dependencies: dependency('libfabric'),
)
executable('plain-tcp', 'baseline/harness.c', 'baseline/plain_tcp.c')
executable('busy-read', 'baseline/harness.c', 'busy_read.c', dependencies: fabrt_dep)
executable('copy', 'baseline/harness.c', 'copy.c', '../tools/bench/pattern.c',
  dependencies: fabrt_dep,
)
