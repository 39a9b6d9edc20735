star_sources = files('../sim/world.c', 'callers.c', 'star.c', 'unseen.c')

ledger_arguments = []
foreach call : ['aligned_alloc', 'calloc', 'free', 'malloc', 'mmap', 'munmap', 'reallocarray', 'tsearch']
  ledger_arguments += '-Wl,--wrap=' + call
endforeach
# Meson asks for 64-bit offsets, under which the C library renames mmap().
ledger_arguments += '-Wl,--wrap=mmap64,--defsym=__wrap_mmap64=__wrap_mmap'

test(
  'scale',
  executable(
    'test-scale',
    star_sources + files('famine.c', 'idle_memory.c', 'ledger.c', 'refusals.c', 'stalled.c', 'steering.c', 'trim.c'),
    dependencies: [ringpost_internals, criterion],
    link_args: ledger_arguments,
  ),
  suite: 'sim',
  priority: 10,
  timeout: 600,
)

test(
  'real-scale',
  executable(
    'test-real-scale',
    files('callers.c', 'crowd.c', 'numa.c', 'sockets.c'),
    dependencies: sim_world,
  ),
  args: '--jobs=1',
  suite: 'system',
  timeout: 600,
)

# The engine again, with a call before each load and store. A sanitizer would claim those calls, and
# they are gcc's, so elsewhere the test is only compiled.
lines_sources = files('lines.c', 'sharing.c', 'work.c')
if cc.get_id() != 'gcc'
  static_library('lines', lines_sources, dependencies: [ringpost_internals, criterion])
elif get_option('b_sanitize') == 'none'
  watched_engine = static_library(
    'watched-engine',
    engine_sources,
    c_args: ['-g1', '-fsanitize=thread', '-U_FORTIFY_SOURCE',
             '-Dmemcpy=lines_memcpy', '-Dmemmove=lines_memmove', '-Dmemset=lines_memset',
             '-Dpthread_mutex_lock=lines_lock', '-Wno-tsan', '-Wno-unknown-warning-option'],
    include_directories: private_includes,
    dependencies: library_dependencies,
    override_options: ['optimization=1', 'debug=false'],
    build_by_default: false,
  )
  test(
    'lines',
    executable(
      'test-lines',
      star_sources + lines_sources + driver_sources,
      # The compiler would turn the simulated device's realloc(NULL) into a malloc(), past its hook.
      c_args: '-fno-builtin-realloc',
      override_options: ['optimization=1', 'debug=false'],
      link_with: watched_engine,
      include_directories: private_includes,
      dependencies: library_dependencies + criterion,
      link_args: ['-Wl,--wrap=free,--wrap=realloc,--wrap=peerings_expire'],
    ),
    suite: 'sim',
    timeout: 600,
  )
endif
