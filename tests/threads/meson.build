threads_test = executable('threads', 'threads.c', dependencies: [fabrt_dep, threads_dep])

foreach name, env : {
  'reactor=auto': {'FABRT_REACTOR': 'auto'},
  'reactor=epoll': {'FABRT_REACTOR': 'epoll'},
  'progress=thread': {'FABRT_PROGRESS': 'thread'},
}
  test('threads ' + name, threads_test,
    env: env + {'FABRT_PROVIDER': 'tcp', 'IPATH_NO_BACKTRACE': '1'},
    suite: 'threads',
    timeout: 120,
  )
endforeach
