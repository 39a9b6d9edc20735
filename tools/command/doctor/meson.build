doctor = declare_dependency(
  sources: files(
    'cpus.c',
    'doctor.c',
    'findings.c',
    'firmware.c',
    'kernel.c',
    'machine.c',
    'memory.c',
    'nics.c',
    'pci.c',
    'vfio.c',
  ),
  include_directories: include_directories('../../../drivers'),
  dependencies: liburing,
)
