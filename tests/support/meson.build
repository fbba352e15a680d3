# Compiled into each program, since a linker takes nothing unreferenced from an archive.
support_hooks = files('allocations.c', 'fast_start.c', 'sanitizers.c')
export_hooks = '-Wl,--export-dynamic-symbol=allocations_excuse,--export-dynamic-symbol=rdma_get_cm_event'
support_common = files('bytes.c', 'journal.c', 'seccomp.c')

launcher_dep = declare_dependency(
  include_directories: include_directories('.'),
  link_with: static_library('launcher', 'program.c', dependencies: criterion_dep),
  dependencies: criterion_dep,
)

# A target also needs one implementation of target_memory.h.
target_sources = [files('target_main.c'), support_common, support_hooks]
test_target = executable('target', 'target_host.c', target_sources,
  link_args: export_hooks,
  dependencies: fabrt_dep,
)

# A test that calls pair_open_shaped names this in its `depends`.
relay = executable('relay', 'relay.c')

harness = static_library('harness',
  'cables.c', 'check.c', 'loop.c', 'outcome.c', 'pair.c', 'scenario.c', 'system.c', 'target.c',
  'tracer.c',
  support_common,
  c_args: [
    '-DRELAY_PROGRAM="@0@"'.format(relay.full_path()),
    '-DTARGET_PROGRAM="@0@"'.format(test_target.full_path()),
  ],
  dependencies: [fabrt_dep, criterion_dep],
)

# A test that uses this also names test_target in its `depends`.
harness_dep = declare_dependency(
  sources: [files('main.c'), support_hooks],
  include_directories: include_directories('.'),
  link_args: export_hooks,
  link_with: harness,
  dependencies: [fabrt_dep, launcher_dep, threads_dep],
)
