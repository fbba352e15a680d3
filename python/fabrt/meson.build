# The build directory holds a complete package too, which the tests and benchmarks import.
python_sources = files(
  '__init__.py',
  '_dispatcher.py',
  '_errors.py',
  '_events.py',
  '_exiting.py',
  '_layout.py',
  '_loading.py',
  '_log.py',
  '_loops.py',
  '_memory.py',
  '_native.pyi',
  '_operation.py',
  '_peer.py',
  '_region.py',
  '_reports.py',
  '_runtime.py',
  '_serving.py',
  '_settings.py',
  '_waking.py',
  'py.typed',
)

# libfabrt is linked in, and hidden, so that it cannot clash with another copy in the process.
python_package = [shared_module('_native', native_sources,
  name_prefix: '',
  name_suffix: 'abi3.so',
  dependencies: [fabrt_static_dep, python_dep],
  gnu_symbol_visibility: 'hidden',
  link_args: '-Wl,--exclude-libs,ALL',
  install: for_wheel,
  install_dir: python.get_install_dir(subdir: 'fabrt'),
  install_rpath: fabric_rpath,
)]

if for_wheel
  python.install_sources(python_sources, subdir: 'fabrt')
else
  foreach source : python_sources
    python_package += import('fs').copyfile(source)
  endforeach
  alias_target('python-package', python_package)
endif
