wire_player = executable(
  'wire-player',
  files('cipher.c', 'pattern.c', 'peer.c', 'ring.c', 'script.c', 'subject.c'),
  dependencies: [ringpost, libsodium],
)

if bats.found()
  test(
    'wire',
    bats,
    args: [bats_flags, files('wire.bats')],
    env: bats_env,
    suite: 'system',
    timeout: 600,
  )
endif
