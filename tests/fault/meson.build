fault_parent = executable('parent', 'parent_main.c', dependencies: fabrt_dep)
fault_visitors = executable('visitors', 'visitors_main.c',
  include_directories: include_directories('../support'),
  dependencies: fabrt_dep,
)

fault_tools = files('bulk.c', 'endpoint.c', 'impostor.c', 'process.c', 'sockets.c', 'tally.c')
# The library does not export its formats, which the impostor speaks.
fault_formats = files(
  '../../src/runtime/error.c',
  '../../src/wire/frame.c',
  '../../src/wire/handshake.c',
  '../../src/wire/key.c',
  '../../src/wire/status.c',
)

fault = executable('fault',
  'callbacks.c',
  'cancel.c',
  'children.c',
  'closing.c',
  'death.c',
  'deregister.c',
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
  'strangers.c',
  'threads.c',
  fault_tools,
  fault_formats,
  c_args: [
    '-DPARENT_PROGRAM="@0@"'.format(fault_parent.full_path()),
    '-DVISITORS_PROGRAM="@0@"'.format(fault_visitors.full_path()),
  ],
  include_directories: private_include,
  dependencies: [harness_dep, library_deps],
)

# Most of a test's time is spent waiting for a timeout, so more jobs than cores pay. The tests of
# scale take the most CPU, and run in one variant only.
foreach variant : [['auto', 'io_uring', '*'], ['emulated', 'epoll', '!(scale/*)']]
  test('rma=@0@ reactor=@1@'.format(variant[0], variant[1]), fault,
    suite: 'fault',
    args: ['--jobs', '6', '--filter', variant[2]],
    env: {
      'FABRT_PROVIDER': 'tcp',
      'FABRT_RMA': variant[0],
      'FABRT_REACTOR': variant[1],
      'IPATH_NO_BACKTRACE': '1',
    },
    depends: [test_target, fault_parent, fault_visitors],
    timeout: 600,
  )
endforeach
