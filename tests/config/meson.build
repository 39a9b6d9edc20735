test(
  'config',
  executable(
    'test-config',
    files('file.c', 'manual.c', 'scratch.c'),
    c_args: '-DSOURCE_FOLDER="@0@"'.format(meson.project_source_root()),
    dependencies: [ringpost, inih, criterion],
  ),
  args: '--jobs=1',
  suite: 'unit',
  timeout: 120,
)

if bats.found()
  foreach name : ['flags', 'doctor']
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
