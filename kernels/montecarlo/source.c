#include "kernels/montecarlo/source.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "formula/cuda_source.h"
#include "kernels/compiler/nvrtc.h"
#include "kernels/montecarlo/workload.h"

// A vector of this many doubles takes so many registers that only one block of threads would fit on
// a multiprocessor. Asking for two spills some of the vector, but hides more latency.
enum { MIN_CROWDING_ITEMS = 32, MAX_CROWDING_ITEMS = 50 };

// NVRTC's time grows faster than the number of inlined draws, and takes seconds beyond this many.
enum { MAX_INLINED_DRAWS = 48 };

static int count_draw_instructions(const FormulaProgram *program) {
    int count = 0;
    for (int i = 0; i < program->instruction_count; i++)
        count += program_instructions(program)[i].op == OP_DRAW;
    return count;
}

char *kernel_source(const FormulaProgram *program, SamplingMethod method) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    // The first answer by `auto` waits for this, the largest of its kernels.
    fputs(method == METHOD_RARE ? QUICK_COMPILE_LINE : "", out);
    fprintf(out, "typedef %s real;\nconstexpr int METHOD = %d, OUTPUTS = %d, COMPARISONS = %d;\n",
            program->single ? "float" : "double", method, program->outputs, margin_count(program));
    fprintf(out, "constexpr int SIDES = %d;\n", method == METHOD_RARE ? program->sides_count : 0);
    fprintf(out, "constexpr int BINNED_VALUES = %d, BINNINGS = %d;\n", program->binned_values,
            program->binnings);
    fprintf(out, "constexpr int HISTOGRAMS = %d, HISTOGRAM_BINS = %d, COUNTED_BINS = %d;\n",
            program->histograms, program->histogram_bins, counted_bins(program, method));
    fprintf(out, "constexpr bool COUNTS_FLAGS = %d;\n",
            program->has_many_flags && !is_adaptive(method));
    fprintf(out, "constexpr int MAX_NARROW_OUTPUTS = %d;\n", MAX_NARROW_OUTPUTS);
    fprintf(out, "constexpr bool IS_REPLICATED = %d;\n", program->is_replicated);
    bool is_crowded =
        program->held_items >= MIN_CROWDING_ITEMS && program->held_items <= MAX_CROWDING_ITEMS;
    fprintf(out, "#define LAUNCH_BOUNDS BLOCK_THREADS%s\n", is_crowded ? ", 2" : "");
    fprintf(out, "#define DRAW_INLINING %s\n",
            count_draw_instructions(program) > MAX_INLINED_DRAWS ? "__noinline__"
                                                                 : "__forceinline__");
    fputs("#include \"kernels/montecarlo/samplers/draws.cuh\"\n", out);
    fputs("#include \"kernels/montecarlo/reducers/reducers.cuh\"\n", out);
    fputs("#include \"kernels/montecarlo/reducers/wide.cuh\"\n", out);
    write_cuda_source(out, program);
    fputs("#include \"kernels/montecarlo/sample.cuh\"\n", out);
    return stream_finish(out) ? take_pointer(&text) : NULL;
}
