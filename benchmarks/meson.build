harness_sources = files('harness.c')

benchmark_programs = [
  executable('baseline', harness_sources, files('baseline/connection.c', 'baseline/main.c'),
    dependencies: dependency('libfabric'),
  ),
  executable('scenario', harness_sources,
    files(
      'scenario/calls.c',
      'scenario/client.c',
      'scenario/loop.c',
      'scenario/main.c',
      'scenario/options.c',
      'scenario/paced.c',
      'scenario/pool.c',
      'scenario/server.c',
      'scenario/vectors.c',
    ),
    dependencies: fabrt_dep,
  ),
]

alias_target('benchmark-programs', benchmark_programs)
