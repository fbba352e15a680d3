# The library's protocol, on a simulated clock, heap, reactor, control network, rails and device.
sim_sources = files(
  'core/arena.c',
  'core/config.c',
  'core/report.c',
  'core/rng.c',
  'core/scheduler.c',
  'main.c',
  'model/actions.c',
  'model/buffer.c',
  'model/events.c',
  'model/failover.c',
  'model/faults.c',
  'model/messages.c',
  'model/node.c',
  'model/operation.c',
  'model/order.c',
  'model/progress.c',
  'model/region.c',
  'model/side.c',
  'model/transfers.c',
  'run.c',
  'system/device.c',
  'system/endpoint.c',
  'system/mr.c',
  'system/nic.c',
  'system/outages.c',
  'system/posts.c',
  'system/process.c',
  'system/reactor.c',
  'system/sockets.c',
)

sim = executable('sim', sim_sources, protocol_sources, '../support/sanitizers.c',
  include_directories: [public_include, private_include],
  dependencies: [hwloc_dep, sodium_dep, threads_dep],
)

test('seeds', sim, suite: 'sim', args: ['1', '5000'], timeout: 600)
