# The Python package. It is built for a wheel, and otherwise only for its tests.
python = import('python').find_installation(for_wheel ? '' : get_option('test_python'),
  pure: false,
  required: for_wheel,
)
python_dep = python.found() ? python.dependency(required: for_wheel, include_type: 'system') : python
has_python_package = python_dep.found() and (for_wheel or python.language_version().version_compare('>=3.11'))
python_path = meson.current_build_dir()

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
