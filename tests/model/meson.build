model_tests = executable(
  'model',
  files('actor.c', 'post.c'),
  files(
    'by_name.c',
    'envelopes.c',
    'expiry.c',
    'fairness.c',
    'fanout.c',
    'fencing.c',
    'forwarding.c',
    'interfaces.c',
    'packing.c',
    'peer_events.c',
    'watch.c',
  ),
  dependencies: rig,
)

test(
  'model',
  model_tests,
  args: ['--jobs=4'],
  depends: libdpdk.found() ? [dpdk_module] : [],
  suite: 'behaviour',
  priority: 10,
  timeout: 600,
)
