check = dependency('check', required: get_option('tests'))
if not check.found()
  subdir_done()
endif

unit_sources = files('unit/main.c', 'unit/test_arena.c', 'unit/test_numbers.c', 'unit/test_random.c',
                     'unit/test_readers.c', 'unit/test_run.c')
curand = has_cuda ? dependency('cuda', modules: ['curand'], static: false) : []
test('unit', executable('unit-tests', unit_sources, dependencies: [check, descriptions, cpu_kernels, curand],
                        c_args: [exact_args, has_cuda ? '-DHAS_CURAND' : []], build_rpath: has_cuda ? cuda_rpath : ''),
     timeout: 600)

executable('emit-kernel', 'tools/emit_kernel.c', '../kernels/montecarlo/source.c', dependencies: descriptions)
