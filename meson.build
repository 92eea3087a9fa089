project('kiln', 'c', 'cpp', version: '0.2.0', license: 'MIT', meson_version: '>=0.61',
        default_options: ['c_std=gnu17', 'cpp_std=c++17', 'warning_level=2', 'optimization=3', 'debug=true'])

cc = meson.get_compiler('c')
add_project_arguments('-D_GNU_SOURCE', '-Wshadow', '-Wno-missing-field-initializers', language: ['c', 'cpp'])
# Neither changes a result. They let loops over sqrt, floor and ?: use vector instructions.
add_project_arguments('-fno-math-errno', '-fno-trapping-math', language: 'c')
add_project_arguments('-Wconversion', '-Wno-sign-conversion', '-Wformat=2', '-Wno-format-nonliteral',
                      '-Wmissing-prototypes', '-Wvla', language: 'c')
# For code whose results must have the same bits wherever it runs.
exact_args = ['-ffp-contract=off']

root = include_directories('.')
libm = cc.find_library('m')
threads = dependency('threads')
jansson = dependency('jansson', version: '>=2.14')
openmp = dependency('openmp', language: 'c')
python = find_program('python3')
help2man = find_program('help2man')

libexec = get_option('libexecdir') / 'kiln'
etc = get_option('prefix') / get_option('sysconfdir') / 'kiln'
config = configuration_data()
config.set_quoted('KILN_VERSION', meson.project_version())
config.set_quoted('KILN_LIBEXEC_FROM_BIN', run_command(
  'realpath', '--canonicalize-missing', '--no-symlinks',
  '--relative-to', get_option('prefix') / get_option('bindir'), get_option('prefix') / libexec,
  check: true).stdout().strip())
configure_file(output: 'config.h', configuration: config)

nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
has_cuda = nvcc.found()
if has_cuda
  cuda = dependency('cuda', version: '>=12.9', modules: ['cudart', 'cublas', 'curand'], static: false)
  nvrtc = dependency('cuda', version: '>=12.9', modules: ['nvrtc'], static: false)
  fs = import('fs')
  toolkit = fs.parent(fs.parent(run_command('realpath', nvcc.full_path(), check: true).stdout().strip()))
  cuda_rpath = toolkit / 'lib64'

  # meson's own `cuda` language misses changed headers and ignores werror.
  nvcc_args = ['-std=c++17', '-O3', '-lineinfo', '-Xcompiler=-fPIC,-Wall', '-I' + meson.project_source_root()]
  foreach architecture : get_option('gpu_architectures')
    # Hopper's matrix instructions need its own target.
    nvcc_args += '-gencode=arch=compute_@0@,code=sm_@0@'.format(architecture == '90' ? '90a' : architecture)
  endforeach
  nvcc_args += '-gencode=arch=compute_@0@,code=compute_@0@'.format(get_option('gpu_architectures')[-1])
  if get_option('werror')
    nvcc_args += ['-Werror=all-warnings', '-Xcompiler=-Werror']
  endif
endif

subdir('base')
subdir('protocol')
subdir('graph')
subdir('formula')
subdir('kernels')
subdir('jobs')
subdir('clients/web')
subdir('generate')
subdir('daemon')
subdir('clients/c')
subdir('clients/cli')
subdir('etc')
subdir('systemd')
subdir('examples')
subdir('tests')

summary('CUDA worker', has_cuda, bool_yn: true)
