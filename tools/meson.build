# For every command that opens a node.
node_flags = declare_dependency(
  sources: files('node_flags.c', 'report.c'),
  include_directories: include_directories('.'),
  dependencies: ringpost,
)

ringpost_command = executable(
  'ringpost',
  files('main.c', 'printer.c', 'send.c', 'serve.c', 'streams.c'),
  c_args: '-DVERSION="@0@"'.format(meson.project_version()),
  dependencies: node_flags,
  install: true,
  install_rpath: command_rpath,
)
