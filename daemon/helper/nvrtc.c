// kiln-nvrtc ARCHITECTURE: a helper process that compiles generated CUDA source to a cubin. It
// needs no GPU. The source may include only Kiln's own headers, which are embedded in this
// executable.
#include <malloc.h>
#include <nvrtc.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "kernel_headers.h"
#include "kernels/compiler/nvrtc.h"
#include "protocol/ipc/helper.h"

#define NVRTC_OK(call, error) check_nvrtc(call, #call, error)

static bool check_nvrtc(nvrtcResult status, const char *call, Error *error) {
    if (status == NVRTC_SUCCESS)
        return true;
    const char *name = nvrtcGetErrorString(status);
    error_set(error, ERROR_CUDA, "NVRTC could not compile the formula's kernel: %s.", name);
    error_add_cuda(error, "nvrtc", call, (int)status, name, name);
    return false;
}

static void destroy_program(nvrtcProgram *program) {
    if (*program)
        (void)nvrtcDestroyProgram(program);
}

static bool add_log(nvrtcProgram program, Error *error) {
    size_t size;
    AUTO_FREE char *log =
        nvrtcGetProgramLogSize(program, &size) == NVRTC_SUCCESS ? malloc(size) : NULL;
    if (log && nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS)
        error_append(error, " %s", log);
    return false;
}

static bool compile(const char *architecture, StringView source, FILE *out, Error *error) {
    char target[64];
    snprintf(target, sizeof target, "--gpu-architecture=%s", architecture);
    const char *fmad =
        text_starts_with(source, NO_CONTRACTION_LINE) ? "--fmad=false" : "--fmad=true";
    // --no-cache stops NVRTC from loading the CUDA driver and writing to disk.
    const char *options[] = {target,       fmad,        "--std=c++17",
                             "--no-cache", "--minimal", "--disable-warnings"};
    AUTO_FREE char *text = strndup(source.data, source.size);
    if (!text)
        return fail_no_memory(error);
    CLEANUP(destroy_program) nvrtcProgram program = NULL;
    size_t size;
    if (!NVRTC_OK(nvrtcCreateProgram(&program, text, "formula.cu", LENGTH(header_names),
                                     header_texts, header_names),
                  error))
        return false;
    if (!NVRTC_OK(nvrtcCompileProgram(program, LENGTH(options), options), error))
        return add_log(program, error);
    if (!NVRTC_OK(nvrtcGetCUBINSize(program, &size), error))
        return false;
    AUTO_FREE char *code = malloc(size);
    if (!code)
        return fail_no_memory(error);
    if (!NVRTC_OK(nvrtcGetCUBIN(program, code), error))
        return false;
    fwrite(code, 1, size, out);
    return true;
}

int main(int argc, char **argv) {
    // Without padding at the top of the heap, NVRTC makes malloc grow and shrink the heap
    // constantly.
    mallopt(M_TOP_PAD, 64 << 20);
    helper_limit_memory(4 * GIB);
    return helper_main(argc == 2 ? argv[1] : NULL, compile);
}
