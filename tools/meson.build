tool_deps = [fabrt_dep, cc.find_library('dl', required: false)]

# The rpath is relative where possible, so that the installed prefix can be moved.
path_to_library = get_option('prefix') / get_option('libdir')
if not get_option('bindir').startswith('/') and not get_option('libdir').startswith('/')
  path_to_library = '$ORIGIN'
  foreach level : get_option('bindir').split('/')
    path_to_library += '/..'
  endforeach
  path_to_library = path_to_library / get_option('libdir')
endif

fabrt_tool = executable('fabrt',
  files(
    '../src/runtime/values.c',
    'bench/bench.c',
    'bench/client.c',
    'bench/connection.c',
    'bench/loop.c',
    'bench/memory.c',
    'bench/options.c',
    'bench/paced.c',
    'bench/pattern.c',
    'bench/plan.c',
    'bench/server.c',
    'bench/window.c',
    'cli.c',
    'info.c',
    'json.c',
    'latency.c',
    'main.c',
    'ping.c',
    'topo.c',
  ),
  device_sources,
  epoll_loop_sources,
  dependencies: tool_deps,
  install: true,
  install_rpath: with_rpath ? path_to_library : '',
)
