device_common = static_library('device-common',
  'rig/cuda.c', 'rig/gaudi.c', 'rig/pool.c', device_sources,
  dependencies: [fabrt_dep, standin_dep],
)
device_common_dep = declare_dependency(
  sources: files('rig/roles.c'),
  link_with: device_common,
  link_args: '-Wl,--wrap=fabrt_register,--wrap=fabrt_close',
  dependencies: [fabrt_dep, standin_dep, threads_dep],
)

device_target = executable('device-target', 'rig/target_device.c', target_sources,
  include_directories: include_directories('../support'),
  dependencies: device_common_dep,
)

device_tests = executable('device',
  'copies.c',
  'detection.c',
  'endings.c',
  'failures.c',
  'flushes.c',
  'machines.c',
  'nearness.c',
  'pins.c',
  'regions.c',
  'rig/pairings.c',
  'rig/sides.c',
  'rig/mr.c',
  'allocated.c',
  'local_rail.c',
  'local_rail_unequal.c',
  'transfers.c',
  c_args: [
    '-DDEVICE_TARGET="@0@"'.format(device_target.full_path()),
    '-DDEVICE_SOURCES="@0@"'.format(meson.current_source_dir()),
  ],
  dependencies: [harness_dep, device_common_dep, bare_libfabric],
)

# cuda.h has had cuCtxSetFlags, the latest function that fabrt declares, since 12.1.
cuda_include = []
if import('fs').is_dir('/usr/local/cuda/include')
  cuda_include = ['-idirafter', '/usr/local/cuda/include']
endif
if cc.has_header_symbol('cuda.h', 'cuCtxSetFlags', args: cuda_include)
  static_library('cuda-declarations', 'declarations.c',
    c_args: cuda_include,
    include_directories: private_include,
  )
endif

# No loop turns while a test fills or checks memory, and on a busy machine that can take seconds.
# A liveness timer must also not hide a lost wake-up, or add its probes to a count.
device_env = {
  'IPATH_NO_BACKTRACE': '1',
  'FABRT_PROVIDER': 'tcp',
  'FABRT_PEER_TIMEOUT_MS': '3600000',
  'STRICT_GIVE_UP_MS': '3600000',
}
everywhere = 'transfers|endings'

device_covering = [
  'staged on tcp',
  'staged by rma=emulated',
  'staged once refused',
  'staged on local',
  'direct on efa',
  'direct on verbs without FI_HMEM',
  'direct on local+verbs',
]

# Each variant is a name, a strict profile or '', more of the environment, and the topics to run.
staged = {'DEVICE_PATH': 'staged'}
direct = {'DEVICE_PATH': 'direct', 'STRICT_HMEM': '1'}
refused = {'STRICT_HMEM': '1', 'STRICT_REFUSE_DEVICES': '1'}
foreach variant : [
  ['staged on tcp', '', staged, everywhere + '|copies|detection|machines|regions'],
  ['staged on tcp rdm', '', staged + {'FABRT_ENDPOINT': 'rdm', 'FABRT_REACTOR': 'epoll'}, everywhere],
  ['staged by rma=emulated', 'cxi', staged + {'STRICT_HMEM': '1', 'FABRT_RMA': 'emulated'}, everywhere],
  ['staged without FI_HMEM', 'verbs', staged, everywhere + '|copies'],
  ['staged once refused', 'efa', staged + refused, everywhere],
  ['direct on efa', 'efa', direct, everywhere + '|syncs|machines|nearness|flushes|pins|regions'],
  ['direct on verbs', 'verbs', direct, everywhere + '|nearness|flushes|pins'],
  ['direct on verbs without FI_HMEM', 'verbs', {'DEVICE_PATH': 'direct', 'STRICT_DMABUF': '1'}, 'transfers'],
  ['direct on verbs without SDKs', 'verbs', direct + {'STRICT_NO_SDKS': '1'}, 'transfers'],
  ['staged on local', '', staged + {'FABRT_PROVIDER': 'local'}, everywhere],
  ['direct on local+efa', 'efa', direct + {'FABRT_PROVIDER': 'auto'}, everywhere + '|syncs|local_rail'],
  ['direct on local+verbs', 'verbs', direct + {'FABRT_PROVIDER': 'auto'}, 'endings|local_rail'],
  ['direct on cxi', 'cxi', direct, everywhere + '|machines|nearness'],
]
  profile = variant[1]
  strict_env = {'FI_PROVIDER_PATH': strict_path, 'STRICT_PROFILE': profile, 'FABRT_PROVIDER': profile}
  env = environment(device_env + (profile == '' ? {} : strict_env) + variant[2])
  env.prepend('LD_LIBRARY_PATH', standin_path)
  test(variant[0], device_tests,
    suite: variant[0] in device_covering ? 'device' : ['device', 'exhaustive'],
    args: ['--jobs', '4', '--filter', '@(' + variant[3] + ')/*'],
    env: env,
    depends: [device_target, test_target, standin_libraries, strict_provider],
    timeout: 300,
  )
endforeach

test('without drivers', device_tests,
  suite: 'device',
  args: ['--filter', 'driverless/*'],
  env: device_env,
)

test('on a real GPU', executable('with-gpu', 'with_gpu.c'),
  suite: 'device',
  args: [device_tests, '--jobs', '2', '--filter', '@(' + everywhere + ')/*'],
  env: device_env + staged + {'DEVICE_GPU': 'real'},
  depends: device_target,
  timeout: 600,
)
