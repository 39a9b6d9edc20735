# ringpost-bench reads its sizes with this too.
text_file_source = files('text_file.c')

engine_sources += text_file_source + files('ini_file.c', 'options.c', 'table.c', 'value.c')
