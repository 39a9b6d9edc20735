if not libpcap.found()
  subdir_done()
endif

test(
  'capture-counts',
  executable('test-capture', 'counts.c', dependencies: [ringpost, criterion]),
  suite: 'behaviour',
  timeout: 300,
)

shared_module('frozen-disk', 'frozen_disk.c', name_prefix: '', override_options: ['b_sanitize=none'])

if bats.found()
  # Sanitizers have nothing to say about Lua.
  foreach name, suite : {'capture': 'system', 'dissector': 'lab'}
    test(
      name,
      bats,
      args: ['--tap', '--timing', '--print-output-on-failure', files(name + '.bats')],
      env: {'RINGPOST_BUILD': meson.project_build_root()},
      suite: suite,
      timeout: 600,
    )
  endforeach
endif
