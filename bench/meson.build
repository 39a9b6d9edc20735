jansson = dependency('jansson', version: '>= 2.11')

bench_includes = include_directories('.')
# The parts that have unit tests.
bench_arithmetic = files('histogram.c', 'load/deck.c', 'load/sizes.c') + text_file_source

# What every side's process needs, in whichever program.
bench_side = declare_dependency(
  link_with: static_library('bench-side', 'ticks.c', 'sides/child.c', 'sides/loss.c', 'sides/side.c'),
  dependencies: threads,
)

ringpost_bench = executable(
  'ringpost-bench',
  bench_arithmetic,
  'figures.c',
  'main.c',
  'load/command.c',
  'load/run.c',
  'load/runs.c',
  'load/summary.c',
  'rows/match.c',
  'rows/sweep.c',
  'rows/table.c',
  'rows/tails.c',
  'rows/team.c',
  'rows/verdict.c',
  'sides/ask.c',
  'sides/cache_line.c',
  'sides/client.c',
  'sides/condition.c',
  'sides/crowd.c',
  'sides/erlang.c',
  'sides/hop.c',
  'sides/node.c',
  'sides/sleep.c',
  'sides/stream.c',
  'sides/tell.c',
  'sides/udp.c',
  dependencies: [ringpost, node_flags, jansson, bench_side],
  install: true,
  install_dir: private_folder,
  install_rpath: '$ORIGIN/..',
)
# It looks for its baselines beside itself, and they do not belong among the commands.
install_symlink(
  'ringpost-bench',
  pointing_to: bindir_to_libdir / private_name / 'ringpost-bench',
  install_dir: get_option('bindir'),
)

# Each peer has a program of its own, so that ringpost-bench neither links nor loads any.
bench_baselines = []
if libdpdk.found()
  bench_baselines += executable(
    'ringpost-bench-dpdk',
    'dpdk/main.c',
    'dpdk/memif.c',
    'dpdk/ring.c',
    dependencies: [libdpdk, bench_side],
    override_options: ['c_std=gnu11'],
    install: true,
    install_dir: private_folder,
  )
endif

foreach name, module : {'ucx': 'ucx-uct', 'zmq': 'libzmq'}
  peer = dependency(module, required: false, include_type: 'system')
  if peer.found()
    bench_baselines += executable(
      'ringpost-bench-' + name,
      'peers' / name + '.c',
      dependencies: [peer, bench_side],
      install: true,
      install_dir: private_folder,
    )
  endif
endforeach

if find_program('escript', required: false).found()
  configure_file(
    input: 'peers/erlang.escript',
    output: 'ringpost-bench-erlang',
    copy: true,
    install_dir: private_folder,
  )
endif
