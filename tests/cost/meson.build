if get_option('b_sanitize') != 'none' or not bats.found() or not cc.has_header('valgrind/callgrind.h')
  subdir_done()
endif

is_comparable = (
  cc.get_id() == 'gcc'
  and cc.version().startswith('12.')
  and get_option('optimization') == '3'
  and get_option('debug')
  and host_machine.cpu_family() == 'x86_64'
)

test(
  'cost',
  bats,
  args: [bats_flags, files('cost.bats')],
  depends: executable('cost', 'cost.c', include_directories: behaviour_includes, dependencies: ringpost),
  env: bats_env + {'COST_IS_COMPARABLE': is_comparable ? 'yes' : ''},
  suite: 'sim',
  timeout: 300,
)
