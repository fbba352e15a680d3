kvcache_pool = files('pool.c') + device_sources
kvcache_deps = [fabrt_dep, cc.find_library('dl', required: false)]

services += {
  'KVCACHE_DECODE': executable('kvcache-decode', 'decode.c', kvcache_pool, service_support,
    dependencies: kvcache_deps,
  ),
  'KVCACHE_PREFILL': executable('kvcache-prefill', 'prefill.c', kvcache_pool, client_support,
    dependencies: kvcache_deps,
  ),
}
