# NVIDIA gives each symbol the version of its library's name, and kiln-cuda asks for those versions.
fake_cuda_exports = configure_file(input: 'exports.map.in', output: 'exports.map',
                                   configuration: {'MAJOR': cuda.version().split('.')[0]})
shared_library('fake-cuda', 'cublas.c', 'cufft.c', 'curand.c', 'device.c', 'errors.c', 'memory.c', 'streams.c',
  include_directories: root, dependencies: [threads, cuda.partial_dependency(compile_args: true, includes: true)],
  c_args: '-DPTX_VERSION=' + get_option('gpu_architectures')[-1],
  link_args: '-Wl,--version-script=' + meson.current_build_dir() / 'exports.map', link_depends: fake_cuda_exports)
