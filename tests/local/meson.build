local = executable('local',
  'choice.c',
  'entries.c',
  'hellos.c',
  'final_sends.c',
  'shortages.c',
  'stalls.c',
  'traces.c',
  'wakeups.c',
  dependencies: fault_tools_dep,
)

test('local', local,
  suite: 'local',
  args: ['--jobs', '4'],
  env: {'IPATH_NO_BACKTRACE': '1'},
  depends: test_target,
  timeout: 600,
)
