# The pages are the same in every build, and a plain cc cannot link with a sanitized library.
if not bats.found() or get_option('b_sanitize') != 'none'
  subdir_done()
endif

foreach name : ['pages', 'sessions']
  test(
    'manual-' + name,
    bats,
    args: [bats_flags, files(name + '.bats')],
    env: bats_env,
    suite: 'system',
    timeout: 600,
  )
endforeach
