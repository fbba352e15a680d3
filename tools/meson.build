tool_deps = [fabrt_dep, cc.find_library('dl', required: false)]

# Relative where it can be, so that the prefix may be moved.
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
    'bench/bench.c',
    'bench/client.c',
    'bench/cuda.c',
    'bench/driver.c',
    'bench/gaudi.c',
    'bench/local.c',
    'bench/memory.c',
    'bench/options.c',
    'bench/pattern.c',
    'bench/plan.c',
    'bench/report.c',
    'bench/server.c',
    'bench/session.c',
    'bench/window.c',
    'bench/workload.c',
    'cli.c',
    'info/findings.c',
    'info/host.c',
    'info/info.c',
    'info/json.c',
    'info/text.c',
    'json.c',
    'latency.c',
    'main.c',
    'ping/ping.c',
    'ping/probe.c',
    'ping/report.c',
    'topo/drawing.c',
    'topo/survey.c',
    'topo/topo.c',
  ),
  dependencies: tool_deps,
  install: true,
  install_rpath: with_rpath ? path_to_library : '',
)
