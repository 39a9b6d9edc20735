# The runs and the longest input of each target's short, seeded run.
targets = {
  'frames': [10000, 20000],
  'ethernet': [20000, 1600],
  'link': [2000, 2048],
  'handshake': [3000, 1024],
  'address': [1500, 1024],
  'config': [2000, 512],
  'node': [120, 1024],
}

ethernet_sources = files('../../drivers/dpdk/checksum.c', '../../drivers/dpdk/frame.c',
                         '../../drivers/dpdk/igmp.c')

if '-fsanitize=fuzzer-no-link' in get_option('c_args')
  foreach name, limits : targets
    wraps = name == 'address' ? ['-Wl,--wrap=getaddrinfo,--wrap=freeaddrinfo'] : []
    test(
      name,
      executable(
        'fuzz-' + name,
        [name + '.c', 'fuzz.c'] + (name == 'ethernet' ? ethernet_sources : []),
        link_args: ['-fsanitize=fuzzer'] + wraps,
        dependencies: ringpost_internals,
      ),
      # Comparisons include pointers, which would make each run differ.
      args: ['-seed=1', '-use_cmp=0', '-reload=0', '-verbosity=0', '-len_control=10', '-entropic=0',
             '-runs=@0@'.format(limits[0]), '-max_len=@0@'.format(limits[1])],
      suite: 'fuzz',
      timeout: 300,
    )
  endforeach
else
  # Other builds only keep the targets compiling.
  sources = ['fuzz.c']
  foreach name, limits : targets
    sources += name + '.c'
  endforeach
  static_library('fuzz-targets', sources, dependencies: ringpost_internals)
endif
