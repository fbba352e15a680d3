threads_test = executable('threads', 'threads.c', dependencies: [fabrt_dep, threads_dep])

foreach reactor : ['auto', 'epoll']
  test('threads reactor=' + reactor, threads_test,
    env: {'FABRT_PROVIDER': 'tcp', 'FABRT_REACTOR': reactor, 'IPATH_NO_BACKTRACE': '1'},
    suite: 'threads',
    timeout: 120,
  )
endforeach
