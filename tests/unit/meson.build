# What the public API cannot show: the inner data structures, and the exact bytes on the wire.
test('unit',
  executable('unit', 'ranges.c', 'timers.c', 'wire.c',
    objects: fabrt_shared.extract_all_objects(recursive: false),
    include_directories: [public_include, private_include],
    dependencies: [criterion_dep, library_deps],
  ),
  env: {'IPATH_NO_BACKTRACE': '1'},
  suite: 'unit',
)
