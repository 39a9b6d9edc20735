project('hello', 'c')

executable('hello', 'hello.c', dependencies: dependency('ringpost', version: '>= 1.0'))
executable('hello-static', 'hello.c', dependencies: dependency('ringpost', static: true))
