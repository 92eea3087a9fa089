node_sources += files('node.c')
cpu_sources += files('cpu/order.c', 'cpu/select.c', 'cpu/sort.c')
cuda_sources += {'sort/cuda/radix.cu': [], 'sort/cuda/select.cu': [], 'sort/cuda/sort.cu': []}
