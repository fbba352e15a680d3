executable('baseline', 'baseline/connection.c', 'baseline/harness.c', 'baseline/main.c',
  dependencies: dependency('libfabric'),
)
