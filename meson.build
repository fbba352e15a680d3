project('fabrt', 'c',
  version: '0.2.0',
  license: 'Apache-2.0',
  meson_version: '>=1.0',
  default_options: ['c_std=c11', 'warning_level=2', 'buildtype=debugoptimized'],
)

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', language: 'c')
add_project_arguments(
  cc.get_supported_arguments(
    '-Wshadow', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wformat=2', '-Wundef', '-Wvla',
  ),
  language: 'c',
)

# A wheel holds only the Python package, with the library linked in.
for_wheel = get_option('wheel')

# A project that has fabrt as a subproject wants the library, unless it asks for more.
tests_option = get_option('tests').disable_auto_if(meson.is_subproject())
with_examples = get_option('examples').disable_auto_if(meson.is_subproject()).allowed()

# The loader does not search just any prefix, so what is installed there says where the library is.
with_rpath = get_option('rpath') and get_option('prefix') != '/usr'

threads_dep = dependency('threads')

# The adapters are headers, so the library needs none of these: only examples and tests do.
# A boolean, since a disabled feature would not even look for what the examples can use.
needed_by_tests = tests_option.enabled()
libuv_dep = dependency('libuv', required: needed_by_tests, include_type: 'system')
libevent_dep = dependency('libevent_core', required: needed_by_tests, include_type: 'system')
glib_dep = dependency('glib-2.0', required: needed_by_tests, include_type: 'system')

# Example code that the fabrt command and the tests use too, even if the examples are not built.
device_sources = files('examples/device/cuda.c', 'examples/device/device.c', 'examples/device/gaudi.c')
epoll_loop_sources = files('examples/loops/epoll_loop.c')

subdir('include')
subdir('src')
if get_option('tools')
  subdir('tools')
endif
if with_examples
  subdir('examples')
endif

criterion_dep = dependency('criterion', required: tests_option)
if for_wheel or criterion_dep.found()
  subdir('python')
endif
if criterion_dep.found()
  subdir('tests')
  subdir('benchmarks')
endif
