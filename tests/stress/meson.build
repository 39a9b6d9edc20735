stress_support = static_library(
  'stress',
  'loop.c',
  'phoenix.c',
  'stress.c',
  include_directories: behaviour_includes,
  dependencies: ringpost,
)

# Each program, with the arguments of each of its runs.
stress_runs = {
  'channels': [[]],
  'close': [[]],
  'drafts': [[]],
  'futures': [[]],
  'inbox': [[]],
  'lifecycle': [[]],
  'loans': [[]],
  'nodes': [['socket'], ['uring']],
  'peer_wakeups': [['socket'], ['uring'], ['shm']],
  'shutdown': [[]],
  'tokens': [[]],
  'wakeups': [[], ['lent']],
}

foreach name, runs : stress_runs
  program = executable(
    'stress-' + name,
    name + '.c',
    name == 'lifecycle' ? lifecycle_model_sources : [],
    include_directories: behaviour_includes,
    link_with: stress_support,
    dependencies: ringpost,
  )
  foreach arguments : runs
    test(
      '-'.join([name] + arguments),
      program,
      args: arguments,
      suite: 'stress',
      is_parallel: false,
      priority: -1,
      timeout: 120,
    )
  endforeach
endforeach
