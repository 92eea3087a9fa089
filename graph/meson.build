graph = declare_dependency(
  link_with: static_library('graph', 'builder.c', 'placement.c', 'tensor.c', dependencies: protocol),
  dependencies: protocol)
