example_support = files('support.c')

hello = executable('hello', 'hello.c', dependencies: fabrt_dep)

subdir('loops')
subdir('asio')

microhttpd_dep = dependency('libmicrohttpd', version: '>=0.9.71', required: needed_by_tests)
rpc_server = executable('rpc-server', 'rpc/server.c', 'rpc/store.c',
  microhttpd_dep.found() ? ['rpc/exporter.c', 'rpc/metrics.c'] : 'rpc/no_exporter.c',
  example_support,
  dependencies: [fabrt_dep, microhttpd_dep, threads_dep],
)
rpc_client = executable('rpc-client', 'rpc/client.c', example_support, dependencies: fabrt_dep)

rma_server = executable('rma-server', 'rma/server.c', example_support, dependencies: fabrt_dep)
rma_client = executable('rma-client', 'rma/client.c', example_support, dependencies: fabrt_dep)

service_support = example_support + files('arguments.c', 'service.c')
client_support = example_support + files('arguments.c', 'waiting.c')
services = {}
subdir('blob')
subdir('kvcache')
subdir('locks')
