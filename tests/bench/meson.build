test(
  'bench-arithmetic',
  executable(
    'test-bench',
    files('cliff.c', 'histogram.c', 'meter.c', 'payload.c', 'sizes.c') + bench_arithmetic,
    include_directories: bench_includes,
    dependencies: [ringpost, criterion],
  ),
  suite: 'unit',
)

wrong_echo = executable('wrong-echo', 'wrong_echo.c', dependencies: ringpost)

if bats.found()
  foreach name : ['load', 'rows']
    test(
      'bench-' + name,
      bats,
      args: [bats_flags, files(name + '.bats')],
      env: bats_env,
      depends: [ringpost_bench, wrong_echo] + bench_baselines,
      suite: 'system',
      # A row's two sides spin, each pinned to a CPU.
      is_parallel: name != 'rows',
      priority: name == 'rows' ? -1 : 0,
      timeout: 600,
    )
  endforeach
endif
