wire_player = executable(
  'wire-player',
  files('cipher.c', 'pattern.c', 'peer.c', 'ring.c', 'script.c', 'subject.c'),
  dependencies: [ringpost, libsodium],
)

if bats.found()
  test(
    'wire',
    bats,
    args: ['--tap', '--timing', '--print-output-on-failure', files('wire.bats')],
    env: {'RINGPOST_BUILD': meson.project_build_root()},
    suite: 'system',
    timeout: 600,
  )
endif
