xxhash_dep = dependency('libxxhash', version: '>=0.8', required: needed_by_tests,
  include_type: 'system',
)
if not (libuv_dep.found() and xxhash_dep.found())
  message('Skipping the blob example, which needs libuv and libxxhash')
  subdir_done()
endif

services += {
  'BLOB_SERVER': executable('blob-server', 'files.c', 'server.c', 'store.c', 'workers.c',
    service_support,
    dependencies: [fabrt_dep, libuv_dep, xxhash_dep, threads_dep],
  ),
  'BLOB_CLIENT': executable('blob-client', 'client.c', 'files.c', client_support,
    dependencies: [fabrt_dep, xxhash_dep],
  ),
}
