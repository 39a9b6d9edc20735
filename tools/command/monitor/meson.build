# `ringpost stats` and `ringpost top`.
monitor = declare_dependency(
  sources: files(
    'columns.c',
    'fields.c',
    'json.c',
    'line.c',
    'names.c',
    'prometheus.c',
    'sample.c',
    'screen.c',
    'stats.c',
    'target.c',
    'terminal.c',
    'top.c',
  ),
  dependencies: [
    dependency('jansson', version: '>= 2.11'),
    # Its own flags would narrow what the C library declares.
    dependency('ncursesw').partial_dependency(link_args: true, links: true),
  ],
)
