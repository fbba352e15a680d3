standin_dep = declare_dependency(
  link_with: shared_library('standin',
    'bus.c', 'card.c', 'exports.c', 'memory.c', 'pins.c', 'queue.c', 'rules.c',
    dependencies: threads_dep,
    link_args: '-Wl,-z,nodelete',
  ),
  include_directories: include_directories('..'),
)
