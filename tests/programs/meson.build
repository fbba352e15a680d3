program_tests = []
program_environment = {
  'FABRT_PROVIDER': 'tcp',
  # Debian's libfabric loads the PSM library, which would otherwise take over signals.
  'IPATH_NO_BACKTRACE': '1',
}
programs = {}

if get_option('examples')
  program_tests += files('test_examples.c')
  programs += {
    'HELLO': hello,
    'RPC_SERVER': rpc_server,
    'RPC_CLIENT': rpc_client,
    'RMA_SERVER': rma_server,
    'RMA_CLIENT': rma_client,
  }
endif

if get_option('tools')
  sabotaged_calls = []
  foreach call : ['call', 'send', 'atomic', 'write', 'read', 'writev']
    sabotaged_calls += '-Wl,--wrap=fabrt_' + call
  endforeach

  program_tests += files('json.c', 'test_bench.c')
  programs += {
    'TOOL': fabrt_tool,
    'SABOTAGED_TOOL': executable('fabrt-sabotaged', 'sabotage.c',
      objects: fabrt_tool.extract_all_objects(recursive: false),
      link_args: sabotaged_calls,
      dependencies: fabrt_dep,
    ),
  }
endif

if programs.keys().length() > 0
  program_targets = []
  foreach name, program : programs
    program_environment += {'PROGRAM_' + name: program.full_path()}
    program_targets += program
  endforeach

  test('programs',
    executable('test-programs', 'program.c', program_tests, dependencies: criterion_dep),
    env: program_environment,
    depends: program_targets,
    suite: 'programs',
    is_parallel: false,
    timeout: 300,
  )
endif
