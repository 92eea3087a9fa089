node_sources += files('node.c', 'product.c')
cpu_sources += files('cpu.c')
cuda_sources += {
  'matmul/cuda.cu': [],
  'matmul/split/halves.cu': [],
  'matmul/split/hopper.cu': ['-DBUILT_FOR_HOPPER=@0@'.format('90' in get_option('gpu_architectures'))],
  'matmul/split/split.cu': [],
}
