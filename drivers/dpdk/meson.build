# These need nothing from DPDK, so their tests run everywhere.
dpdk_protocol_sources = files('checksum.c', 'frame.c', 'groups.c', 'hearsay.c', 'igmp.c',
                              'neighbours.c', 'postbox.c')

dpdk_sources += dpdk_protocol_sources
dpdk_sources += files('chores.c', 'device.c', 'eal.c', 'filter.c', 'keeper.c', 'layout.c', 'log.c',
                      'memif.c', 'memif_options.c', 'memif_relay.c', 'pool.c', 'port.c', 'receive.c', 'send.c',
                      'steering.c', 'strays.c', 'survey.c', 'xdp.c')
