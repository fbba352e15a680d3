# By name. A host's library that is missing leaves its example out.
loop_examples = {}

foreach name, host : {
  'epoll': declare_dependency(),
  'uring': dependency('liburing'),
  'uv': libuv_dep,
  'libevent': libevent_dep,
  'glib': glib_dep,
}
  if host.found()
    loop_examples += {name: executable('loop-' + name, name + '.c', 'traffic.c', example_support,
      dependencies: [fabrt_dep, host],
    )}
  endif
endforeach
