# As they are in the module.
protocols = static_library('protocols', objects: dpdk_module.extract_objects(dpdk_protocol_sources))

test(
  'dpdk-protocols',
  executable(
    'test-dpdk-protocols',
    files('frame_test.c', 'groups_test.c', 'hearsay_test.c', 'neighbours_test.c'),
    link_with: protocols,
    include_directories: private_includes,
    dependencies: [criterion, threads],
  ),
  suite: 'unit',
)

module_path = '-DMODULE_PATH="@0@"'.format(dpdk_module.full_path())
module_support = declare_dependency(
  link_with: static_library('module', 'module.c', c_args: module_path, include_directories: private_includes),
  compile_args: module_path,
  include_directories: [private_includes, conformance_includes],
  dependencies: [threads, cc.find_library('dl')],
)
memif_peer = executable('memif-peer', 'peer.c', dependencies: module_support)

# Closing a vhost port sleeps for up to a second, so those tests overlap.
dpdk_tests = {
  'memif': {'sources': files('fixture.c'), 'needs': conformance},
  'vhost': {'sources': files('fixture.c'), 'needs': conformance, 'vhost': 1, 'jobs': 4},
  'peers': {'sources': files('fixture.c', 'memif_test.c')},
  'opening': {'sources': files('fixture.c', 'open_test.c'), 'needs': libdpdk},
  'kernel': {'sources': files('fixture.c', 'kernel_test.c', 'namespace.c')},
  'mock': {
    'sources': files('features_test.c', 'journal.c', 'lanes_test.c', 'mock.c', 'raw_test.c', 'wire.c'),
    'needs': [libdpdk, cc.find_library('rte_net_ring')],
    'jobs': 2,
  },
  'nodes': {
    'sources': files('cores_test.c', 'feed_test.c', 'journal.c', 'namespace.c'),
    'needs': ringpost,
    'jobs': 3,
  },
}
foreach kind : ['af_packet', 'af_xdp', 'tap']
  dpdk_tests += {
    kind: {
      'sources': files('interface_fixture.c', 'namespace.c'),
      'needs': [conformance, libdpdk],
      'jobs': 3,
    },
  }
endforeach

foreach name, program : dpdk_tests
  test(
    'dpdk-' + name,
    executable(
      'test-dpdk-' + name,
      program['sources'],
      c_args: [
        '-DUSE_VHOST=@0@'.format(program.get('vhost', 0)),
        '-DPEER_PATH="@0@"'.format(memif_peer.full_path()),
        '-DEXAMPLE_PATH="@0@"'.format(feed_example.full_path()),
        '-DDEVICE_KIND="net_@0@"'.format(name),
      ],
      link_with: [protocols, traffic],
      dependencies: [module_support, criterion, program.get('needs', [])],
      override_options: ['c_std=gnu11'],
      # The mock's functions stand in for ethdev's.
      export_dynamic: name == 'mock',
    ),
    args: '--jobs=@0@'.format(program.get('jobs', 1)),
    depends: [dpdk_module, memif_peer, feed_example],
    is_parallel: name != 'peers',
    priority: name == 'peers' ? -1 : 0,
    suite: 'drivers',
    timeout: 180,
  )
endforeach
