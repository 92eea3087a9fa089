node_sources += files('axes.c', 'node.c', 'operations.c', 'cpu/tiling.c')
cpu_exact_sources += files('cpu/block.c', 'cpu/evaluator.c', 'cpu/fused.c', 'cpu/loops.c', 'cpu/reducer.c')
cuda_host_sources += files('cuda.c')
