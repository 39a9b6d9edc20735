shm_peer = executable(
  'peer',
  'peer.c',
  include_directories: behaviour_includes,
  override_options: ['optimization=1'],
  dependencies: ringpost,
)

test(
  'shm-ring',
  executable('ring', 'ring.c', dependencies: [ringpost_internals, criterion]),
  suite: 'drivers',
)

test(
  'shm',
  executable(
    'shm',
    files('path.c', 'survivor.c'),
    c_args: '-DPEER_PROGRAM="@0@"'.format(shm_peer.full_path()),
    dependencies: rig,
  ),
  args: ['--jobs=3'],
  depends: [shm_peer] + (libdpdk.found() ? [dpdk_module] : []),
  suite: 'behaviour',
  priority: 10,
  timeout: 600,
)
