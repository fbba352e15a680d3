program_tests = []
program_environment = {
  'FABRT_PROVIDER': 'tcp',
  'FI_PROVIDER_PATH': strict_path,
  'STANDIN_PATH': standin_path,
  # Debian's libfabric loads the PSM library, which would otherwise take over signals.
  'IPATH_NO_BACKTRACE': '1',
}
programs = {}

if with_examples
  program_tests += files('test_examples.c')
  programs += {
    'HELLO': hello,
    'RPC_SERVER': rpc_server,
    'RPC_CLIENT': rpc_client,
    'RMA_SERVER': rma_server,
    'RMA_CLIENT': rma_client,
  }
endif

if with_examples and microhttpd_dep.found()
  program_tests += files('test_rpc.c')
endif
if with_examples and libuv_dep.found() and libevent_dep.found() and glib_dep.found()
  program_tests += files('test_loops.c')
  foreach name, example : loop_examples
    programs += {'LOOP_' + name.to_upper(): example}
  endforeach
endif

if with_examples and asio_client.length() > 0
  program_tests += files('test_asio.c')
  programs += {'ASIO_CLIENT': asio_client[0]}
endif

if get_option('tools')
  sabotaged_calls = []
  foreach call : ['call', 'send', 'atomic', 'write', 'read', 'writev', 'readv']
    sabotaged_calls += '-Wl,--wrap=fabrt_' + call
  endforeach

  program_tests += files('json.c', 'test_bench.c', 'test_bench_devices.c')
  program_tests += files('test_info.c', 'test_ping.c')
  program_environment += {'PROGRAM_FLATTEN_JSON': meson.current_source_dir() / 'flatten_json'}
  programs += {
    'TOOL': fabrt_tool,
    'SABOTAGED_TOOL': executable('fabrt-sabotaged', 'sabotage.c',
      objects: fabrt_tool.extract_all_objects(recursive: false),
      link_args: sabotaged_calls,
      dependencies: tool_deps,
    ),
  }
endif

if programs.keys().length() > 0
  # Meson would put libraries that a test depends on directly on the path of all its programs.
  standins_built = custom_target('standins-built',
    output: 'standins.stamp',
    command: ['touch', '@OUTPUT@'],
    depends: standin_libraries,
  )
  program_targets = [strict_provider, standins_built]
  foreach name, program : programs
    program_environment += {'PROGRAM_' + name: program.full_path()}
    program_targets += program
  endforeach

  test('programs',
    executable('test-programs', program_tests,
      dependencies: [bare_libfabric, launcher_dep],
    ),
    args: ['--jobs', '4'], # Each of their programs sleeps as libfabric starts.
    env: program_environment,
    depends: program_targets,
    suite: 'programs',
    is_parallel: false,
    timeout: 300,
  )
endif
