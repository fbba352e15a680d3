fault_parent = executable('parent', 'parent_main.c',
  include_directories: include_directories('../support'),
  dependencies: fabrt_dep,
)
fault_clients = executable('clients', 'clients_main.c',
  include_directories: include_directories('../support'),
  dependencies: fabrt_dep,
)

# The impostor needs the library's encoders, which the library does not export.
fault_formats = files(
  '../../src/runtime/error.c',
  '../../src/wire/datagram.c',
  '../../src/wire/frame.c',
  '../../src/wire/handshake.c',
  '../../src/wire/key.c',
)

fault_tools = static_library('fault_tools',
  'bulk.c', 'endpoint.c', 'impostor.c', 'local_end.c', 'process.c', 'sockets.c', 'tally.c',
  fault_formats,
  include_directories: private_include,
  dependencies: [harness_dep.partial_dependency(compile_args: true, includes: true), library_deps],
)
fault_tools_dep = declare_dependency(
  include_directories: [include_directories('.'), private_include],
  link_with: fault_tools,
  dependencies: [harness_dep, library_deps],
)

fault = executable('fault',
  'callbacks.c',
  'cancel.c',
  'children.c',
  'closing.c',
  'datagrams.c',
  'death.c',
  'deregister.c',
  'drain.c',
  'exhaustion.c',
  'floods.c',
  'handshake.c',
  'limits.c',
  'malformed.c',
  'network.c',
  'ordering.c',
  'relink.c',
  'scale.c',
  'silence.c',
  'unauthenticated.c',
  'threads.c',
  c_args: [
    '-DPARENT_PROGRAM="@0@"'.format(fault_parent.full_path()),
    '-DCLIENTS_PROGRAM="@0@"'.format(fault_clients.full_path()),
  ],
  dependencies: fault_tools_dep,
)

fault_covering = ['rails=2', 'endpoint=rdm', 'provider=local']

# The socket rail has no port or fd of its own, and the impostor cannot open a link on it.
needs_a_separate_link = [
  'close/with_pending_connections_at_both_ports_*',
  'drain/*',
  'floods/*',
  'handshake/a_link_needs_*',
  'malformed/*',
  'no_fds/*',
  'rail_port/*',
  'relink/*',
  'versions/a_newer_client_*',
]

# Most of a test's time is spent waiting for a timeout, so more jobs than cores pay. The tests of
# scale take the most CPU, and run only where they show something new.
foreach name, variant : {
  'rma=auto reactor=io_uring': [tcp_env + {'FABRT_REACTOR': 'io_uring'}, '*'],
  'rma=emulated reactor=epoll': [
    tcp_env + {'FABRT_RMA': 'emulated', 'FABRT_REACTOR': 'epoll'},
    '!(scale/*)',
  ],
  'progress=thread': [tcp_env + {'FABRT_PROGRESS': 'thread'}, '!(scale/*)'],
  'rails=2': [tcp_env + {'FABRT_RAILS': '2'}, '!(scale/*)'],
  'endpoint=rdm': [connectionless_tcp_env, '!(scale/*_ten_thousand_*)'],
  'provider=local': [{'FABRT_PROVIDER': 'local', 'IPATH_NO_BACKTRACE': '1'}, '*'],
  'provider=local allocated': [
    {'FABRT_PROVIDER': 'local', 'TARGET_MEMORY': 'allocated', 'IPATH_NO_BACKTRACE': '1'},
    '@(callbacks|cancel|close|disconnect|fence|kill|limits|malformed|notify|restart|silence|timeout|watch)/*',
  ],
  'provider=socket': [
    {'FABRT_PROVIDER': 'socket', 'IPATH_NO_BACKTRACE': '1'},
    '!(scale/*|datagrams/*|@0@)'.format('|'.join(needs_a_separate_link)),
  ],
}
  test(name, fault,
    suite: ['fault']
      + (variant[0]['FABRT_PROVIDER'] == 'local' ? ['local'] : [])
      + (name in fault_covering ? [] : ['exhaustive']),
    args: ['--jobs', '6', '--filter', variant[1]],
    env: variant[0],
    depends: [test_target, fault_parent, fault_clients],
    timeout: 600,
  )
endforeach

# These scenarios are about the tcp provider alone, and choose their own settings.
test('tcp provider',
  executable('tcp_provider', 'tcp_provider.c', 'truncation.c', dependencies: fault_tools_dep),
  suite: 'fault',
  args: ['--jobs', '6'],
  env: connectionless_tcp_env + {'FABRT_ENDPOINT': ''},
  depends: test_target,
  timeout: 600,
)
