behaviour_includes = include_directories('.')

# The fixture, for every program that tests through the public API.
rig = declare_dependency(
  sources: files('rig.c'),
  link_with: static_library('rig', 'check.c', 'probe.c', 'sender.c', dependencies: [ringpost, criterion]),
  compile_args: '-DHAVE_DPDK=@0@'.format(libdpdk.found().to_int()),
  include_directories: behaviour_includes,
  dependencies: [ringpost, criterion],
)

behaviour_tests = executable(
  'behaviour',
  files(
    'asks.c',
    'backpressure.c',
    'buffers.c',
    'channels.c',
    'counters.c',
    'dead_letters.c',
    'delivery.c',
    'drafts.c',
    'flush.c',
    'forward.c',
    'futures.c',
    'hold.c',
    'idle.c',
    'lifecycle.c',
    'listen.c',
    'lookup.c',
    'options.c',
    'peers.c',
    'placement.c',
    'refs.c',
    'shutdown.c',
    'sizes.c',
    'spawn.c',
    'tokens.c',
  ),
  c_args: '-DRIG_USES_KEYS=1',
  dependencies: rig,
)

# The tests spend most of their time waiting, and none asserts on speed, so several run at once.
test(
  'behaviour',
  behaviour_tests,
  args: ['--jobs=4'],
  depends: libdpdk.found() ? [dpdk_module] : [],
  suite: 'behaviour',
  priority: 10,
  timeout: 600,
)
