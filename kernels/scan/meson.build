node_sources += files('node.c')
cpu_sources += files('cpu.c')
cuda_sources += {'scan/cuda.cu': []}
