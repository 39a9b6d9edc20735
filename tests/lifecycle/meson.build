lifecycle_tests = executable(
  'lifecycle',
  files('actor.c', 'callbacks.c', 'chore.c', 'expect.c', 'rounds.c'),
  files(
    'become.c',
    'blocking.c',
    'children.c',
    'close.c',
    'errors.c',
    'node.c',
    'pause.c',
    'placement.c',
    'start.c',
    'stop_later.c',
    'supervision.c',
    'tasks.c',
    'termination.c',
  ),
  dependencies: rig,
)

test(
  'lifecycle',
  lifecycle_tests,
  args: ['--jobs=4'],
  depends: libdpdk.found() ? [dpdk_module] : [],
  suite: 'behaviour',
  priority: 10,
  timeout: 600,
)
