# The pages are the same in every build, and a plain cc cannot link with a sanitized library.
if not bats.found() or get_option('b_sanitize') != 'none'
  subdir_done()
endif

foreach name : ['pages', 'sessions']
  test(
    'manual-' + name,
    bats,
    args: ['--tap', '--timing', '--print-output-on-failure', files(name + '.bats')],
    env: {'RINGPOST_BUILD': meson.project_build_root()},
    suite: 'system',
    timeout: 600,
  )
endforeach
