# The manual is installed as it is, and some of its pages as man pages too.
manual = meson.project_source_root() / 'doc'
manual_folder = get_option('datadir') / 'doc' / 'ringpost'
install_subdir(manual, install_dir: manual_folder, strip_directory: true)

lowdown = find_program('lowdown', native: true, required: wanted['man'])
if not lowdown.found()
  subdir_done()
endif

# A name, a section, a summary, and the pages that it is made of.
man_pages = [
  ['ringpost', '1', 'serve, message and inspect ringpost nodes', ['command-line.md', 'monitoring.md', 'doctor.md']],
  ['ringpost-bench', '1', 'compare ringpost with baselines, or load an endpoint', ['benchmarks.md']],
  ['ringpost.conf', '5', 'the settings of a ringpost node', ['settings.md']],
  ['ringpost', '7', 'named endpoints with lock-free inboxes', ['endpoints.md']],
]

references = []
foreach page : man_pages
  foreach file : page[3]
    references += '@0@=@1@(@2@)'.format(file, page[0], page[1])
  endforeach
endforeach

foreach page : man_pages
  inputs = []
  foreach file : page[3]
    inputs += manual / file
  endforeach
  custom_target(
    input: inputs,
    output: page[0] + '.' + page[1],
    command: [find_program('render'), lowdown, 'name=' + page[0], 'section=' + page[1],
              'summary=' + page[2], 'version=' + meson.project_version(),
              'folder=' + get_option('prefix') / manual_folder, 'pages=' + ' '.join(references),
              '@INPUT@'],
    depend_files: 'page.awk',
    capture: true,
    install: true,
    install_dir: get_option('mandir') / 'man' + page[1],
  )
endforeach
