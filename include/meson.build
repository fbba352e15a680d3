public_include = include_directories('.')
install_subdir('fabrt', install_dir: get_option('includedir'))
