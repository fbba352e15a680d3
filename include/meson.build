public_include = include_directories('.')
if not for_wheel
  install_subdir('fabrt', install_dir: get_option('includedir'))
endif
