test(
  'secure',
  executable(
    'test-secure',
    files('../sim/world.c', 'dials.c', 'flood.c', 'handshakes.c', 'host.c', 'key_files.c', 'noise.c',
          'packets.c', 'real.c', 'relays.c', 'scene.c', 'seal.c', 'wiping.c'),
    override_options: ['optimization=1'],
    # Binding a symbol at its first call saves the vector registers, keys and all, on the stack.
    link_args: '-Wl,-z,now',
    dependencies: [ringpost_internals, criterion, jansson],
  ),
  suite: 'sim',
  timeout: 300,
)
