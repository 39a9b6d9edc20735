if bats.found()
  # Each test of these files has hosts of its own and mostly waits, so they run side by side.
  side_by_side = ['--jobs', '12', '--no-parallelize-across-files']
  foreach name, flags : {
    'guest': [],
    'bottleneck': side_by_side,
    'mtu': side_by_side,
    'paths': side_by_side,
    'peers': side_by_side,
    'sharing': [],
  }
    test(
      'lab-' + name,
      bats,
      args: [bats_flags, flags, files(name + '.bats')],
      env: bats_env,
      suite: 'lab',
      priority: name == 'guest' ? 10 : 0,
      timeout: 600,
    )
  endforeach
endif
