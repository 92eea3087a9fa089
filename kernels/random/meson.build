node_sources += files('node.c')
cpu_exact_sources += files('cpu.c')
cuda_sources += {'random/cuda.cu': []}
