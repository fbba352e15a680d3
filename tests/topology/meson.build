topology_environment = {
  'FABRT_PROVIDER': 'tcp',
  'FI_PROVIDER_PATH': strict_path,
  'IPATH_NO_BACKTRACE': '1',
}
machines = '-DMACHINES="@0@/machines/"'.format(meson.current_source_dir())

test('topology API',
  executable('topology-api', 'api.c', 'regions.c', c_args: machines, dependencies: harness_dep),
  env: topology_environment,
  depends: [strict_provider, test_target],
  suite: 'topology',
  timeout: 300,
)

# What one host cannot show through the API: other NUMA nodes, other NICs in sysfs.
test('topology inside',
  executable('topology-inside', 'location.c', 'nearness.c', 'pages.c',
    objects: fabrt_shared.extract_all_objects(recursive: false),
    include_directories: [public_include, private_include],
    c_args: machines,
    link_args: '-Wl,--wrap=syscall',
    dependencies: [criterion_dep, library_deps],
  ),
  env: topology_environment,
  suite: 'topology',
  timeout: 120,
)

if get_option('tools')
  topology_environment += {'PROGRAM_TOOL': fabrt_tool.full_path()}

  test('fabrt topo',
    executable('topology-command', 'command.c',
      c_args: machines,
      dependencies: launcher_dep,
    ),
    env: topology_environment,
    depends: [fabrt_tool, strict_provider],
    suite: 'topology',
    timeout: 300,
  )

  test('real machines',
    executable('topology-dumps', 'dumps.c',
      c_args: '-DUSUAL_DUMPS="@0@/../shared/topologies"'.format(meson.project_source_root()),
      dependencies: launcher_dep,
    ),
    env: topology_environment,
    depends: fabrt_tool,
    suite: 'topology',
    timeout: 300,
  )
endif
