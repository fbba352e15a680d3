rails_tools = static_library('rails_tools',
  'events.c', 'pages.c', 'rig.c', 'scatter.c', 'traffic.c',
  c_args: '-DSTRICT_PATH="@0@"'.format(strict_path),
  include_directories: include_directories('../support'),
  dependencies: [fabrt_dep, criterion_dep],
)

rails = executable('rails', 'cables.c', 'discovery.c', 'lists.c', 'spread.c', 'tcp.c',
  'stuck.c', 'queues.c', 'nics.c', 'polling.c', 'round_trips.c',
  link_with: rails_tools,
  dependencies: [harness_dep, bare_libfabric],
)

# These scenarios run under the profile that STRICT_PROFILE names.
rails_by_profile = executable('by_profile', 'doorbells.c', 'failover.c', 'peers.c', 'batches.c',
  link_with: rails_tools,
  dependencies: [harness_dep, bare_libfabric],
)

# Most of a test's time is spent waiting for a timeout, so more jobs than cores pay.
rails_options = {
  'args': ['--jobs', '8'],
  'depends': [test_target, strict_provider],
  'timeout': 600,
}

test('rails', rails, suite: 'rails', env: {'IPATH_NO_BACKTRACE': '1'}, kwargs: rails_options)
# The net provider of libfabric 1.17 leaks a little memory for each endpoint.
test('every provider',
  executable('providers', 'providers.c', link_with: rails_tools,
    dependencies: [harness_dep, bare_libfabric],
  ),
  suite: 'rails',
  env: {'IPATH_NO_BACKTRACE': '1', 'ASAN_OPTIONS': 'detect_leaks=0'},
  kwargs: rails_options,
)
foreach profile : ['efa', 'efa-direct', 'verbs', 'cxi']
  test('rails on ' + profile, rails_by_profile,
    suite: profile in ['efa-direct', 'verbs'] ? 'rails' : ['rails', 'exhaustive'],
    env: {'STRICT_PROFILE': profile, 'IPATH_NO_BACKTRACE': '1'},
    kwargs: rails_options,
  )
endforeach
