meson.get_compiler('cpp').has_header('boost/random/sobol.hpp', required: true)
openblas = dependency('openblas')

# The front cuts a product into slices just as the workers do.
product = static_library('product', 'matmul/product.c', c_args: exact_args, dependencies: protocol)

# What the front links: each job's description.
description_sources = files(
  'job.c',
  'faults/faults.c',
  'filter/cost.c', 'filter/filter.c', 'filter/planner.c', 'filter/separable.c', 'filter/steps.c',
  'filter/ops/correlate.c', 'filter/ops/gaussian.c', 'filter/ops/gradient.c', 'filter/ops/windows.c',
  'matmul/matmul.c', 'matmul/shapes.c',
  'montecarlo/answer.c', 'montecarlo/choice.c', 'montecarlo/estimate.c', 'montecarlo/estimator.c',
  'montecarlo/montecarlo.c', 'montecarlo/run.c', 'montecarlo/stopping.c', 'montecarlo/warnings.c',
  'montecarlo/learn/blind_spots.c',
  'montecarlo/learn/cluster.c', 'montecarlo/learn/elites.c', 'montecarlo/learn/findings.c',
  'montecarlo/learn/fit.c', 'montecarlo/learn/pilot.c', 'montecarlo/learn/profiles.c',
  'montecarlo/learn/faults.c',
  'montecarlo/learn/refit.c', 'montecarlo/learn/scouts.c', 'montecarlo/learn/search.c',
  'montecarlo/learn/targets.c', 'montecarlo/learn/vegas.c',
)
descriptions = declare_dependency(
  link_with: [static_library('descriptions', description_sources, c_args: ['-fopenmp-simd', exact_args], dependencies: formula), product],
  dependencies: formula)

sobol = static_library('sobol', 'montecarlo/samplers/sobol.cpp', dependencies: base)

cpu_sources = files(
  'faults/cpu.c',
  'filter/cpu/filter.c', 'filter/cpu/histograms.c', 'filter/cpu/in_double.c', 'filter/cpu/in_float.c',
  'filter/cpu/tiles.c',
  'matmul/cpu.c',
  'montecarlo/samplers/cpu_mixture.c', 'montecarlo/samplers/cpu_philox.c', 'montecarlo/samplers/cpu_points.c',
)
cpu_dependencies = [formula, openblas, openmp]
cpu_kernels = declare_dependency(
  link_with: [
    static_library('cpu_exact', 'montecarlo/cpu.c', 'montecarlo/reducers/cpu.c',
      c_args: exact_args, dependencies: cpu_dependencies),
    static_library('cpu_kernels', cpu_sources, dependencies: cpu_dependencies),
    product,
    sobol,
  ],
  dependencies: cpu_dependencies)

if has_cuda
  cuda_sources = files('gpu.c',  'montecarlo/cuda.c', 'montecarlo/kernel_cache.c', 'montecarlo/source.c')
  foreach source, own_args : {
    'faults/cuda.cu': [],
    'filter/cuda/correlation.cu': [],
    'filter/cuda/filter.cu': [],
    'filter/cuda/lines.cu': [],
    'filter/cuda/squares.cu': [],
    'gate.cu': [],
    'matmul/cuda.cu': [],
    'matmul/split/halves.cu': [],
    'matmul/split/hopper.cu': ['-DBUILT_FOR_HOPPER=@0@'.format('90' in get_option('gpu_architectures'))],
    'matmul/split/split.cu': [],
    'montecarlo/reducers/merge.cu': ['-fmad=false'],
  }
    name = source.underscorify()
    cuda_sources += custom_target(input: source, output: name + '.o', depfile: name + '.d',
      command: [nvcc, nvcc_args, own_args, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
  endforeach
  cuda_kernels = declare_dependency(
    link_with: [static_library('cuda_kernels', cuda_sources, dependencies: [formula, cuda]), product, sobol],
    dependencies: [formula, cuda])

  # All that a generated kernel includes.
  kernel_headers = files(
    '../base/portable.h',
    '../formula/arithmetic.h', '../formula/failure.h', '../formula/normal.h', '../formula/philox.h',
    '../formula/quantiles.h', '../formula/samplers.h',
    'montecarlo/arguments.h', 'montecarlo/sample.cuh', 'montecarlo/slice.h',
    'montecarlo/reducers/extremes.h', 'montecarlo/reducers/moments.h', 'montecarlo/reducers/records.h',
    'montecarlo/reducers/reducers.cuh',
    'montecarlo/samplers/draws.cuh', 'montecarlo/samplers/grid.h', 'montecarlo/samplers/mixture.h',
    'montecarlo/samplers/scramble.h',
  )
endif
