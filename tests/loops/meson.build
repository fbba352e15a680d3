if not (libuv_dep.found() and libevent_dep.found() and glib_dep.found())
  subdir_done()
endif

loops = executable('loops',
  'detach.c', 'epoll.c', 'flood.c', 'glib.c', 'host.c', 'libevent.c', 'every_host.c', 'uring.c', 'uv.c',
  epoll_loop_sources,
  dependencies: [harness_dep, libuv_dep, libevent_dep, glib_dep, dependency('liburing')],
)

# With reactor=io_uring, fabrt_fd first moves the runtime to epoll.
foreach name, env : {
  'reactor=io_uring': {'FABRT_REACTOR': 'io_uring'},
  'reactor=epoll': {'FABRT_REACTOR': 'epoll'},
  'progress=thread': {'FABRT_PROGRESS': 'thread'},
}
  test(name, loops,
    suite: 'loops',
    args: ['--jobs', '4'],
    # GLib's own allocator would hide a source from the sanitizers.
    env: tcp_env + env + {'G_SLICE': 'always-malloc'},
    depends: test_target,
    timeout: 300,
  )
endforeach
