install_data(
  'ringpost.lua', 'ringpost_frames.lua', 'ringpost_links.lua', 'ringpost_show.lua',
  'ringpost_streams.lua', 'ringpost_wire.lua',
  install_dir: get_option('datadir') / 'ringpost',
)
