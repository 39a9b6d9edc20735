test(
  'secure',
  executable(
    'test-secure',
    files('dials.c', 'flood.c', 'handshakes.c', 'host.c', 'key_files.c', 'libgcrypt.c',
          'noise.c', 'packets.c', 'real.c', 'relays.c', 'scene.c', 'seal.c', 'wiping.c'),
    # Binding a symbol at its first call saves the vector registers, keys and all, on the stack.
    link_args: '-Wl,-z,now',
    dependencies: [sim_world, jansson],
  ),
  suite: 'sim',
  timeout: 300,
)
