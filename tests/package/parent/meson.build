# A user's project, with fabrt as a subproject. scripts/packaging adds hello.c and the wrap file.
project('hello', 'c')

executable('hello', 'hello.c', dependencies: dependency('fabrt'))
