test(
  'parts',
  executable(
    'test-parts',
    files('core.c', 'depot.c', 'mpsc.c', 'pool.c', 'records.c', 'settings.c', 'spares.c', 'spsc.c', 'text.c', 'timer.c'),
    dependencies: [ringpost_internals, criterion],
  ),
  args: '--jobs=1',
  suite: 'unit',
  timeout: 120,
)
