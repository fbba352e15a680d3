contract = executable('contract',
  'access.c',
  'addresses.c',
  'atomics.c',
  'background.c',
  'backpressure.c',
  'batching.c',
  'chains.c',
  'drain.c',
  'flushes.c',
  'info.c',
  'mappings.c',
  'messages.c',
  'model.c',
  'monitoring.c',
  'ordering.c',
  'pages.c',
  'peers.c',
  'reactor.c',
  'readiness.c',
  'regions.c',
  'requests.c',
  'rules.c',
  'runtime.c',
  'secrets.c',
  'settings.c',
  'strided.c',
  'transfers.c',
  'turns.c',
  dependencies: harness_dep,
)

# Transfers of over 4 GiB take seconds, so they run only once for each way of moving data.
but_vast = '!(transfers/one_*_4_gib)'

local_env = {'FABRT_PROVIDER': 'local', 'IPATH_NO_BACKTRACE': '1'}

# Each variant is a name, an environment and a filter. tests/support/variant.h says what differs.
contract_variants = []
foreach rma, reactor : {'auto': 'io_uring', 'native': 'epoll', 'emulated': 'io_uring'}
  contract_variants += [[
    'rma=@0@ reactor=@1@'.format(rma, reactor),
    tcp_env + {'FABRT_RMA': rma, 'FABRT_REACTOR': reactor},
    reactor == 'io_uring' ? '*' : but_vast,
  ]]
endforeach

contract_variants += [
  ['rails=3', tcp_env + {'FABRT_RAILS': '3'}, '*'],
  ['endpoint=rdm', connectionless_tcp_env, but_vast],
  ['progress=thread', tcp_env + {'FABRT_PROGRESS': 'thread'}, but_vast],
  ['provider=local reactor=io_uring', local_env + {'FABRT_REACTOR': 'io_uring'}, '*'],
  [
    'provider=local rma=native reactor=epoll',
    local_env + {'FABRT_RMA': 'native', 'FABRT_REACTOR': 'epoll'},
    but_vast,
  ],
  ['provider=socket', {'FABRT_PROVIDER': 'socket', 'IPATH_NO_BACKTRACE': '1'}, but_vast],
  ['provider=shm', {'FABRT_PROVIDER': 'shm', 'IPATH_NO_BACKTRACE': '1'}, but_vast],
]

# The target's memory is from fabrt_alloc. A local peer maps it, and any other peer does not.
allocated = {'TARGET_MEMORY': 'allocated'}
on_memory = '@(access|atomics|chains|fence|flush|model|notify|ordering|pages|regions|strided|transfers)/!(*_4_gib*)'
contract_variants += [
  ['provider=local allocated', local_env + allocated, on_memory],
  ['provider=local allocated, rest', local_env + allocated, '!(@0@|transfers/*)'.format(on_memory)],
  [
    'provider=local allocated progress=thread',
    local_env + allocated + {'FABRT_PROGRESS': 'thread'},
    '@(access|atomics|model|ordering|pages)/*',
  ],
  ['allocated', tcp_env + allocated, '@(access|atomics|pages)/*'],
]

foreach profile, env : {
  'efa': {'STRICT_NICS': '3', 'STRICT_ERRORS': '500'},
  'efa-direct': {'STRICT_NICS': '1'},
  'verbs': {'STRICT_NICS': '3', 'FABRT_REACTOR': 'epoll'},
  'cxi': {'STRICT_NICS': '2', 'FABRT_RMA': 'native'},
  'plain': {'STRICT_NICS': '1', 'FABRT_REACTOR': 'epoll'},
}
  contract_variants += [[
    'strict ' + profile,
    env + {
      'FI_PROVIDER_PATH': strict_path,
      'STRICT_PROFILE': profile,
      'FABRT_PROVIDER': profile,
      'IPATH_NO_BACKTRACE': '1',
    },
    but_vast,
  ]]
endforeach

# Other suites cover the rest: `fault` has several tcp rails, `rails` has shm and the profiles efa-direct and
# verbs, and `device` has cxi and rma=emulated.
contract_covering = [
  'rma=native reactor=epoll',
  'endpoint=rdm',
  'provider=local rma=native reactor=epoll',
  'provider=local allocated',
  'progress=thread',
  'provider=socket',
  'strict efa',
]

foreach variant : contract_variants
  test(variant[0], contract,
    suite: ['contract']
      + (variant[1]['FABRT_PROVIDER'] == 'local' ? ['local'] : [])
      + (variant[0] in contract_covering ? [] : ['exhaustive']),
    args: ['--jobs', '4', '--filter', variant[2]],
    env: variant[1],
    depends: [test_target, strict_provider],
    timeout: 600,
  )
endforeach
