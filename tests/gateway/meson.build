gateway_names = ['calls', 'interfaces', 'scene', 'servers']
gateway_languages = ['c']
if add_languages('cpp', native: false, required: get_option('tests'))
  gateway_languages += 'cpp'
endif

foreach language : gateway_languages
  # Meson picks the language by the file's suffix.
  sources = []
  foreach name : gateway_names
    sources += language == 'c' ? files(name + '.c') : configure_file(input: name + '.c', output: name + '.cpp', copy: true)
  endforeach
  test(
    'gateway-' + language,
    executable(
      'gateway-' + language,
      sources,
      cpp_args: ['-Wconversion', '-Wshadow'],
      override_options: ['optimization=0'],
      dependencies: [ringpost, criterion],
    ),
    args: ['--jobs=4'],
    suite: 'behaviour',
    timeout: 600,
  )
endforeach

# Built so that the linters see it.
static_library('typed', 'typed.c', include_directories: public_includes)

if bats.found() and 'cpp' in gateway_languages
  test(
    'gateway-types',
    bats,
    args: [bats_flags, files('types.bats')],
    env: {'CC': ' '.join(cc.cmd_array()), 'CXX': ' '.join(meson.get_compiler('cpp').cmd_array())},
    suite: 'behaviour',
    timeout: 600,
  )
endif
