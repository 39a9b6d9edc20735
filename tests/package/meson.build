# The tests compile these themselves. They are built here too so that the linters see them.
static_library('package-sources', 'emulated.c', 'probe.c', include_directories: public_includes)

settings_program = executable('settings', 'settings.c', dependencies: ringpost)

if bats.found() and get_option('b_sanitize') == 'none'
  foreach name : ['abi', 'arm64', 'deb', 'man', 'tarball', 'wrap']
    test(
      'package-' + name,
      bats,
      args: [bats_flags, files(name + '.bats')],
      env: bats_env,
      depends: settings_program,
      suite: 'package',
      priority: name in ['arm64', 'tarball', 'wrap'] ? 10 : 0,
      timeout: 900,
    )
  endforeach
endif
