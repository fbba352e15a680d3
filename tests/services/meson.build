if not with_examples
  subdir_done()
endif

services_env = tcp_env + {'STANDIN_PATH': standin_path}
services_targets = [standins_built]
foreach name, service : services
  # The same objects, spared libfabric's slow start: the tests run about a hundred processes.
  quick = executable(service.name(), '../support/fast_start.c', '../support/sanitizers.c',
    objects: service.extract_all_objects(recursive: false),
    dependencies: [fabrt_dep, kvcache_deps, libuv_dep, xxhash_dep, threads_dep],
  )
  services_env += {'PROGRAM_' + name: quick.full_path()}
  services_targets += quick
endforeach

test_services = executable('test-services', '../support/fast_start.c',
  'direct.c', 'kvcache.c', 'locks.c', 'steps.c', 'usage.c',
  'BLOB_SERVER' in services ? 'blob.c' : [],
  client_support,
  dependencies: [fabrt_dep, launcher_dep, xxhash_dep],
)

# Pages and records travel in frames, which keep their order. Native ones put fences and revokes to
# the test.
foreach rma, filter : {'auto': '*', 'native': '@(kvcache|locks)/*'}
  test('services, rma=' + rma, test_services,
    args: ['--filter', filter],
    env: services_env + {'FABRT_RMA': rma},
    depends: services_targets,
    suite: 'services',
    is_parallel: false,
    timeout: 300,
  )
endforeach
