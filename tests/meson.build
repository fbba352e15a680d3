subdir('support')
subdir('standins')
subdir('strict')
subdir('contract')
subdir('device')
subdir('fault')
subdir('programs')
subdir('package')
subdir('rails')
subdir('sim')
subdir('threads')
subdir('topology')
subdir('unit')

# One contract, whatever the route and the reactor. Most of a test's time is libfabric asleep as it
# starts, and Criterion starts only one at a time, so the variants run side by side.
foreach rma : ['auto', 'native', 'emulated']
  foreach reactor : ['io_uring', 'epoll']
    test('rma=@0@ reactor=@1@'.format(rma, reactor), contract,
      suite: 'contract',
      args: ['--jobs', '4'],
      env: {
        'FABRT_PROVIDER': 'tcp',
        'FABRT_RMA': rma,
        'FABRT_REACTOR': reactor,
        'IPATH_NO_BACKTRACE': '1',
      },
      depends: test_target,
      timeout: 600,
    )
  endforeach
endforeach
