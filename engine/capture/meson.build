engine_sources += files('envelope.c', 'file.c', 'tap.c', 'writer.c')
