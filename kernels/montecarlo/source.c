#include "kernels/montecarlo/source.h"

#include "base/cleanup.h"
#include "base/text.h"
#include "formula/cuda_source.h"
#include "protocol/ipc/helper.h"

char *kernel_source(const Program *program, Method method) {
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out)
        return NULL;
    fprintf(out, "typedef %s real;\nconstexpr int METHOD = %d, OUTPUTS = %d, COMPARISONS = %d;\n",
            program->single ? "float" : "double", method, program->outputs,
            program->comparison_count);
    fputs("#include \"kernels/montecarlo/samplers/draws.cuh\"\n", out);
    fputs("#include \"kernels/montecarlo/reducers/reducers.cuh\"\n", out);
    write_cuda_source(out, program);
    fputs("#include \"kernels/montecarlo/sample.cuh\"\n", out);
    return stream_finish(out) ? take_pointer(&text) : NULL;
}

void *compile_kernel(const char *source, int architecture, Error *error) {
    char target[16];
    snprintf(target, sizeof target, "sm_%d", architecture);
    size_t size;
    AUTO_CLOSE int result =
        helper_run("kiln-nvrtc", target, text_of(source), (Text){0}, COMPILE_SECONDS, &size, error);
    if (result < 0 && error->code == ERROR_TIMEOUT) {
        error_set(error, ERROR_FORMULA,
                  "The formula took over %d s to compile for the GPU. Each call is replaced by its "
                  "function's body, so call a function in a loop rather than many times over.",
                  COMPILE_SECONDS);
        error_add(error, FIGURE_LINE, 1);
        error_add(error, FIGURE_COLUMN, 1);
        error_set_field(error, "formula");
    }
    if (result < 0)
        return NULL;
    AUTO_FREE void *code = malloc(size);
    if (!code)
        return (void)fail_no_memory(error), NULL;
    return helper_read(result, 0, size, code, error) ? take_pointer(&code) : NULL;
}
