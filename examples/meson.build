example_support = files('support.c')

hello = executable('hello', 'hello.c', dependencies: fabrt_dep)

rpc_server = executable('rpc-server', 'rpc/server.c', 'rpc/store.c', example_support,
  dependencies: fabrt_dep,
)
rpc_client = executable('rpc-client', 'rpc/client.c', example_support, dependencies: fabrt_dep)

rma_server = executable('rma-server', 'rma/server.c', example_support, dependencies: fabrt_dep)
rma_client = executable('rma-client', 'rma/client.c', example_support, dependencies: fabrt_dep)
