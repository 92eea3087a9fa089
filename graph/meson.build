graph = declare_dependency(
  link_with: static_library('graph', 'builder.c', 'control.c', 'executor.c', 'placement.c', 'progress.c', 'tensor.c',
                            dependencies: protocol),
  dependencies: protocol)
