node_sources += files('axes.c', 'node.c', 'operations.c', 'cpu/tiling.c', 'cuda/arguments.c', 'cuda/layout.c', 'cuda/source.c')
cpu_exact_sources += files('cpu/block.c', 'cpu/evaluator.c', 'cpu/fused.c', 'cpu/loops.c', 'cpu/reducer.c')
cuda_host_sources += files('cuda/fused.c')
kernel_headers += files('values.h', 'cuda/grid.h', 'cuda/map.cuh', 'cuda/packs.cuh', 'cuda/reduce.cuh')
