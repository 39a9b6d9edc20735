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
      args: [bats_flags, files(name + '.bats')],
      env: bats_env,
      suite: suite,
      timeout: 600,
    )
  endforeach
endif
