test(
  'embed',
  executable(
    'embed',
    files('descriptor.c', 'host.c', 'idle.c', 'loans.c', 'polling.c'),
    c_args: '-DHAVE_DPDK=@0@'.format(libdpdk.found().to_int()),
    include_directories: behaviour_includes,
    dependencies: [ringpost, criterion],
  ),
  args: ['--jobs=6'],
  depends: libdpdk.found() ? [dpdk_module] : [],
  suite: 'behaviour',
  timeout: 300,
)

if bats.found()
  test(
    'event-loops',
    bats,
    args: [bats_flags, files('examples.bats')],
    env: bats_env,
    suite: 'system',
    timeout: 300,
  )
endif

# A sanitizer has its own allocator, makes system calls of its own and ignores mlockall().
if get_option('b_sanitize') != 'none'
  subdir_done()
endif

counting_runs = {
  'steady': [['core'], ['cores'], ['socket'], ['uring'], ['shm']] + (libdpdk.found() ? [['dpdk']] : []),
  'locked': [['lazy', 'core'], ['locked', 'core'], ['lazy', 'socket'], ['locked', 'socket'], ['lazy', 'shm'], ['locked', 'shm'], ['refused']],
}

foreach name, runs : counting_runs
  program = executable(
    name,
    [name + '.c', 'traffic.c'] + (name == 'steady' ? ['meter.c'] : []),
    include_directories: [behaviour_includes, include_directories('../stress')],
    link_with: stress_support,
    dependencies: ringpost,
  )
  foreach arguments : runs
    test(
      '-'.join([name] + arguments),
      program,
      args: arguments,
      depends: libdpdk.found() ? [dpdk_module] : [],
      suite: 'behaviour',
      # Its two threads spin against each other.
      is_parallel: arguments != ['cores'],
      priority: arguments == ['cores'] ? -1 : 0,
      timeout: 120,
    )
  endforeach
endforeach
