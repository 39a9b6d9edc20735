sim_world = declare_dependency(
  link_with: static_library('world', 'pair.c', 'world.c', dependencies: [ringpost_internals, criterion]),
  dependencies: [ringpost_internals, criterion],
)

test(
  'nodes',
  executable(
    'test-nodes',
    files('by_name.c', 'credit.c', 'direct.c', 'expiry.c', 'handoff.c', 'limits.c', 'packed.c', 'peer_events.c', 'peers.c', 'simulator.c', 'traits.c', 'watch.c', 'watch_scene.c'),
    dependencies: sim_world,
  ),
  suite: 'sim',
  timeout: 300,
)

test(
  'lifecycle-model',
  executable(
    'test-lifecycle',
    lifecycle_model_sources + files('lifecycle.c'),
    dependencies: sim_world,
  ),
  suite: 'sim',
  timeout: 300,
)

subdir('storm')

test(
  'networks',
  executable(
    'test-networks',
    files('bulk.c', 'congestion.c', 'liveness.c', 'mtu.c'),
    dependencies: sim_world,
  ),
  suite: 'sim',
  timeout: 300,
)
