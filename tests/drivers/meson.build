conformance_includes = include_directories('.')
traffic = static_library('traffic', 'traffic.c', include_directories: private_includes, dependencies: criterion)
# With a file that defines fixture.h, this makes one driver's test program.
conformance = declare_dependency(
  link_whole: static_library('conformance', 'conformance.c', include_directories: private_includes,
                             dependencies: criterion),
  link_with: traffic,
)

foreach name : ['socket', 'uring']
  program = executable(
    'test-' + name,
    files('kernel_device.c', 'kernel_families.c', 'kernel_fixture.c', 'kernel_traffic.c'),
    c_args: '-DKERNEL_DRIVER=@0@_driver'.format(name),
    link_args: '-Wl,--wrap=sendto,--wrap=sendmmsg',
    dependencies: [conformance, ringpost_internals, criterion],
  )
  test(name, program, args: '--jobs=1', suite: 'drivers', timeout: 120)
  test(
    name + '-ipv6',
    program,
    args: ['--jobs=1', '--filter=conformance/*'],
    env: {'RINGPOST_TEST_IPV6': '1'},
    suite: 'drivers',
    timeout: 120,
  )
endforeach

without = executable('without', 'kernel_without.c')
kernel_refs = executable('kernel-refs', 'kernel_refs.c', dependencies: ringpost)

test(
  'sim',
  executable(
    'test-sim',
    files('sim_fixture.c', 'sim_network.c'),
    dependencies: [conformance, ringpost_internals, criterion],
  ),
  args: '--jobs=1',
  suite: 'drivers',
  timeout: 120,
)

if libdpdk.found()
  subdir('dpdk')
endif
