# For every command that opens a node.
node_flags = declare_dependency(
  sources: files('command/node_flags.c', 'command/report.c'),
  include_directories: include_directories('command'),
  dependencies: ringpost,
)

subdir('command/doctor')
subdir('command/monitor')

ringpost_command = executable(
  'ringpost',
  files(
    'command/main.c',
    'command/printer.c',
    'command/send.c',
    'command/serve.c',
    'command/streams.c',
  ),
  c_args: '-DVERSION="@0@"'.format(meson.project_version()),
  dependencies: [node_flags, doctor, monitor],
  install: true,
  install_rpath: command_rpath,
)

subdir('man')
