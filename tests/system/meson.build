awkward_peer = executable('awkward-peer', 'awkward_peer.c', dependencies: ringpost)

if bats.found()
  foreach name : ['hello', 'addresses', 'simulated', 'usage', 'messages', 'output', 'faults', 'workloads', 'cluster', 'keys']
    test(
      name,
      bats,
      args: [bats_flags, files(name + '.bats')],
      env: bats_env,
      suite: 'system',
      # A DPDK server and its client spin.
      is_parallel: name != 'workloads',
      priority: {'cluster': 10, 'output': 10, 'workloads': -1}.get(name, 0),
      timeout: 600,
    )
  endforeach
endif
