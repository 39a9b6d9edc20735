test(
  'link',
  executable(
    'test-link',
    files('credit_test.c', 'framer_test.c', 'handshake_test.c', 'link_test.c', 'liveness_test.c',
          'pair.c', 'side.c', 'stream_test.c', 'transfer_test.c'),
    dependencies: [ringpost_internals, criterion],
  ),
  args: '--jobs=1',
  suite: 'unit',
  timeout: 120,
)
