network = executable('network',
  'incast.c',
  'liveness.c',
  'pairing.c',
  'reach.c',
  'shapes.c',
  'windows.c',
  dependencies: fault_tools_dep,
)

# Most of a scenario's time is spent waiting for the network, so more jobs than cores pay.
test('network', network,
  suite: 'network',
  args: ['--jobs', '8'],
  env: tcp_env,
  depends: [test_target, relay],
  timeout: 600,
)
