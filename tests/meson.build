executable('emit-kernel', 'tools/emit_kernel.c', '../kernels/montecarlo/source.c', dependencies: descriptions)
