# A test that wants these puts standin_path in LD_LIBRARY_PATH and standin_libraries in `depends`.
# The core has a directory to itself, so that linking it does not put them on a program's path.
subdir('core')

standin_libraries = []
foreach name, sources : {
  'cuda': ['cuda/contexts.c', 'cuda/devices.c', 'cuda/memory.c', 'cuda/obsolete.c', 'cuda/streams.c'],
  'Synapse': ['gaudi/synapse.c'],
  'hl-thunk': ['gaudi/thunk.c'],
}
  standin_libraries += shared_library(name, sources,
    dependencies: standin_dep,
    gnu_symbol_visibility: 'hidden',
    # The entry points have no header: their callers declare them, as they must for a real driver.
    c_args: '-Wno-missing-prototypes',
    link_args: '-Wl,-z,nodelete',
    kwargs: name == 'cuda' ? {'soversion': 1} : {},
  )
endforeach

# Older releases of libhl-thunk.so. Once a test has loaded one, dlopen finds it by that soname.
no_later_export = '-Dhlthunk_device_mapped_memory_export_dmabuf_fd=absent_later_export'
no_first_export = '-Dhlthunk_device_memory_export_dmabuf_fd=absent_first_export'
foreach name, renames : {
  'thunk-of-first-gaudi': [no_later_export],
  'thunk-without-exports': [no_later_export, no_first_export],
}
  standin_libraries += shared_library(name, 'gaudi/thunk.c',
    dependencies: standin_dep,
    gnu_symbol_visibility: 'hidden',
    c_args: ['-Wno-missing-prototypes', renames],
    link_args: ['-Wl,-z,nodelete', '-Wl,-soname,libhl-thunk.so'],
  )
endforeach
standin_path = meson.current_build_dir()

selftest_env = environment()
selftest_env.prepend('LD_LIBRARY_PATH', standin_path)
test('stand-ins',
  executable('standins', 'selftest.c', dependencies: [standin_dep, criterion_dep]),
  env: selftest_env,
  depends: standin_libraries,
  suite: 'device',
)
