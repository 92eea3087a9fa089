meson.get_compiler('cpp').has_header('fast_float/fast_float.h', required: true)

base = declare_dependency(
  link_with: static_library('base', 'error.c', 'log.c', 'number.cpp', 'parallel.c', 'process.c', 'text.c',
                            include_directories: root),
  include_directories: root, dependencies: [libm, threads])
