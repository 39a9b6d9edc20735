test(
  'monitor',
  executable(
    'monitor',
    files('damage.c', 'slow.c', 'snapshots.c', 'watched.c'),
    include_directories: behaviour_includes,
    dependencies: [ringpost_internals, criterion],
  ),
  args: ['--jobs=4'],
  suite: 'behaviour',
  timeout: 300,
)

test(
  'watching',
  executable(
    'stress-watching',
    'watching.c',
    include_directories: [behaviour_includes, include_directories('../stress')],
    link_with: stress_support,
    dependencies: ringpost,
  ),
  suite: 'stress',
  timeout: 120,
)

executable('scene', 'scene.c', dependencies: ringpost_internals)

if bats.found()
  foreach name : ['stats', 'top']
    test(
      name,
      bats,
      args: [bats_flags, files(name + '.bats')],
      env: bats_env,
      suite: 'system',
      timeout: 600,
    )
  endforeach
endif
