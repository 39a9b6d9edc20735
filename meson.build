project(
  'ringpost',
  'c',
  version: '1.0.0',
  meson_version: '>= 0.63',
  default_options: ['c_std=c11', 'cpp_std=c++17', 'buildtype=release', 'debug=true', 'warning_level=2'],
)

add_project_arguments('-D_GNU_SOURCE', '-Wconversion', '-Wshadow', '-Wstrict-prototypes',
                      '-Wmissing-prototypes', language: 'c')

# As a subproject, only the library is built unless more is asked for.
wanted = {}
foreach name : ['dpdk', 'man', 'pcap', 'programs', 'tests']
  wanted += {name: get_option(name).disable_auto_if(meson.is_subproject())}
endforeach

cc = meson.get_compiler('c')
# Intel's Skylake family decodes anew each jump that touches a 32-byte boundary (local-batch,
# shm-tell). One spelling is gcc's and the other clang's, and other architectures have neither.
add_project_arguments(cc.first_supported_argument('-Wa,-mbranches-within-32B-boundaries',
                                                  '-mbranches-within-32B-boundaries'), language: 'c')
threads = dependency('threads')
liburing = dependency('liburing', version: '>= 2.3')
libsodium = dependency('libsodium')
libgcrypt = dependency('libgcrypt')
inih = dependency('inih')
libdpdk = dependency('libdpdk', version: '>= 22.11', required: wanted['dpdk'], include_type: 'system')
libpcap = dependency('libpcap', required: wanted['pcap'])
criterion = dependency('criterion', required: wanted['tests'], include_type: 'system')

# Modules, and programs that only other programs run, are installed here.
private_name = 'ringpost-' + meson.project_version()
private_folder = get_option('libdir') / private_name
bindir_to_libdir = get_option('libdir')
foreach part : get_option('bindir').split('/')
  bindir_to_libdir = '..' / bindir_to_libdir
endforeach
# The installed commands find the library under any prefix, without ldconfig.
command_rpath = get_option('prefix') == '/usr' ? '' : '$ORIGIN' / bindir_to_libdir

public_includes = include_directories('engine/include')
private_includes = include_directories('engine/include', 'engine', 'drivers')

# These folders only list their sources. The library and its modules are declared here so that
# they are built side by side, as they are installed.
engine_sources = []
driver_sources = []
dpdk_sources = []
pcap_sources = []
subdir('engine')
subdir('engine/capture')
subdir('engine/config')
subdir('drivers/socket')
subdir('drivers/uring')
subdir('drivers/shm')
subdir('drivers/dpdk')
subdir('drivers/dump')
subdir('drivers/sim')

library_dependencies = [threads, liburing, libsodium, libgcrypt, inih, cc.find_library('dl')]
library = both_libraries(
  'ringpost',
  engine_sources + driver_sources,
  include_directories: private_includes,
  dependencies: library_dependencies,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,--version-script=' + meson.current_source_dir() / 'engine/ringpost.map'],
  link_depends: 'engine/ringpost.map',
  version: meson.project_version(),
  install: true,
)
install_headers('engine/include/ringpost.h', 'engine/include/ringpost_frames.h',
                'engine/include/ringpost_gateway.h', 'engine/include/ringpost_sim.h',
                'engine/include/ringpost_stats.h')
install_subdir('engine/include/ringpost', install_dir: get_option('includedir'))

import('pkgconfig').generate(
  library,
  description: 'Messaging between named endpoints, over rings, shared memory, UDP and DPDK',
)

# What users get: the public header and the shared library.
ringpost = declare_dependency(
  include_directories: public_includes,
  link_with: library.get_shared_lib(),
  dependencies: threads,
)
meson.override_dependency('ringpost', ringpost, static: false)
ringpost_static = declare_dependency(
  include_directories: public_includes,
  link_with: library.get_static_lib(),
  dependencies: threads,
)
meson.override_dependency('ringpost', ringpost_static, static: true)
# For tests of the parts: every header and every symbol.
ringpost_internals = declare_dependency(
  include_directories: private_includes,
  link_with: library.get_static_lib(),
  dependencies: library_dependencies,
)

if libdpdk.found()
  dpdk_module = shared_module(
    'ringpost-dpdk',
    dpdk_sources,
    name_prefix: '',
    include_directories: private_includes,
    dependencies: [libdpdk, threads],
    gnu_symbol_visibility: 'hidden',
    override_options: ['c_std=gnu11'],
    install: true,
    install_dir: private_folder,
  )
endif

if libpcap.found()
  shared_module(
    'ringpost-pcap',
    pcap_sources,
    name_prefix: '',
    include_directories: private_includes,
    dependencies: libpcap,
    gnu_symbol_visibility: 'hidden',
    install: true,
    install_dir: private_folder,
  )
endif

if wanted['programs'].allowed()
  subdir('tools/wireshark')
  subdir('tools')
  subdir('bench')
  subdir('doc/examples')
endif
if criterion.found()
  # The tests themselves are quicker to run at -O1 than to compile at -O3. The library is unchanged.
  if get_option('optimization') in ['2', '3']
    criterion = declare_dependency(dependencies: criterion, compile_args: ['-O1', '-g1'])
  endif
  subdir(wanted['programs'].allowed() ? 'tests' : 'tests/unit')
endif
