# A user's project, with fabrt as a subproject. scripts/packaging adds hello.c and the wrap file.
project('hello', 'c')

executable('hello', 'hello.c', dependencies: dependency('fabrt'))
executable('hello-static', 'hello.c', dependencies: dependency('fabrt', static: true))
executable('hello-shared', 'hello.c', dependencies: dependency('fabrt', static: false))
