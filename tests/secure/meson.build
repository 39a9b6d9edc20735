test(
  'secure',
  executable(
    'test-secure',
    files('../sim/world.c', 'dials.c', 'handshakes.c', 'host.c', 'key_files.c', 'noise.c', 'packets.c', 'relays.c', 'scene.c', 'seal.c'),
    override_options: ['optimization=1'],
    dependencies: [ringpost_internals, criterion, jansson],
  ),
  suite: 'sim',
  timeout: 300,
)
