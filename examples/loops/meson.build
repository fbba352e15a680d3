# The executables, by name. An example is left out if its event loop's library is missing.
loop_examples = {}

foreach name, host : {
  'epoll': declare_dependency(sources: epoll_loop_sources),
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
