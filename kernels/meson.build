meson.get_compiler('cpp').has_header('boost/random/sobol.hpp', required: true)
openblas = dependency('openblas')

# What the front links: each job's description.
description_sources = files(
  'job.c',
  'faults/faults.c',
  'filter/cost.c', 'filter/filter.c', 'filter/planner.c', 'filter/separable.c', 'filter/steps.c',
  'filter/ops/correlate.c', 'filter/ops/gaussian.c', 'filter/ops/gradient.c', 'filter/ops/windows.c',
  'matmul/matmul.c',
  'montecarlo/answer.c', 'montecarlo/course.c', 'montecarlo/estimate.c', 'montecarlo/montecarlo.c',
  'montecarlo/run.c', 'montecarlo/vegas.c',
)
descriptions = declare_dependency(
  link_with: static_library('descriptions', description_sources, c_args: exact_args, dependencies: formula),
  dependencies: formula)

sobol = static_library('sobol', 'montecarlo/sobol.cpp', dependencies: base)

cpu_sources = files(
  'faults/cpu.c',
  'filter/cpu/filter.c', 'filter/cpu/histograms.c', 'filter/cpu/in_double.c', 'filter/cpu/in_float.c',
  'filter/cpu/tiles.c',
  'matmul/cpu.c',
  'montecarlo/cpu_philox.c', 'montecarlo/cpu_points.c',
)
cpu_dependencies = [formula, openblas, openmp]
cpu_kernels = declare_dependency(
  link_with: [
    static_library('cpu_exact', 'montecarlo/cpu.c', c_args: exact_args, dependencies: cpu_dependencies),
    static_library('cpu_kernels', cpu_sources, dependencies: cpu_dependencies),
    sobol,
  ],
  dependencies: cpu_dependencies)

if has_cuda
  cuda_sources = files('gpu.c', 'matmul/cuda.c', 'montecarlo/cuda.c', 'montecarlo/kernel_cache.c', 'montecarlo/source.c')
  foreach source, own_args : {
    'faults/cuda.cu': [],
    'filter/cuda/correlation.cu': [],
    'filter/cuda/filter.cu': [],
    'filter/cuda/lines.cu': [],
    'filter/cuda/squares.cu': [],
    'montecarlo/merge.cu': ['-fmad=false'],
  }
    name = source.underscorify()
    cuda_sources += custom_target(input: source, output: name + '.o', depfile: name + '.d',
      command: [nvcc, nvcc_args, own_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
  cuda_kernels = declare_dependency(
    link_with: [static_library('cuda_kernels', cuda_sources, dependencies: [formula, cuda]), sobol],
    dependencies: [formula, cuda])

  # All that a generated kernel includes.
  kernel_headers = files(
    '../base/portable.h',
    '../formula/arithmetic.h', '../formula/failure.h', '../formula/normal.h', '../formula/philox.h',
    '../formula/samplers.h',
    'montecarlo/arguments.h', 'montecarlo/draws.cuh', 'montecarlo/moments.h', 'montecarlo/points.h',
    'montecarlo/sample.cuh', 'montecarlo/slice.h',
  )
endif
