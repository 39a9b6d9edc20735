pcap_sources += files('dumper.c')
