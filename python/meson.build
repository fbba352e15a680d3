# The Python package. It is built for a wheel, and otherwise only for its tests.
has_python_package = false
python_path = meson.current_build_dir()

# Meson 1.0's find_installation crashes on a path that does not exist.
if not for_wheel and not import('fs').is_file(get_option('test_python'))
  subdir_done()
endif
python = import('python').find_installation(for_wheel ? '' : get_option('test_python'),
  pure: false,
  required: for_wheel,
)
if not python.found() or not python.language_version().version_compare('>=3.11')
  assert(not for_wheel, 'The package needs Python 3.11 or later')
  subdir_done()
endif
python_dep = python.dependency(required: for_wheel, include_type: 'system')
has_python_package = python_dep.found()

native_sources = files(
  'native/arguments.c',
  'native/core.c',
  'native/dispatcher.c',
  'native/dlpack.c',
  'native/errors.c',
  'native/indexes.c',
  'native/log.c',
  'native/mailbox.c',
  'native/memory.c',
  'native/messages.c',
  'native/module.c',
  'native/peers.c',
  'native/registration.c',
  'native/reports.c',
  'native/submit.c',
  'native/ticket.c',
  'native/transfers.c',
  'native/waits.c',
)

if has_python_package
  subdir('fabrt')
endif
