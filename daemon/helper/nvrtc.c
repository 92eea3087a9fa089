// kiln-nvrtc sm_NN: a helper process that compiles generated CUDA source to a cubin, or to PTX for
// an architecture that NVRTC does not know. It needs no GPU. The source may include only Kiln's own
// headers, which are embedded in this executable.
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

// What NVRTC is to compile for. The driver turns PTX into machine code for any later card.
typedef struct {
    int architecture;
    bool is_ptx;
} CompileTarget;

// A card that is older than all that NVRTC supports keeps its number, so that NVRTC refuses it.
static bool choose_target(int card, CompileTarget *target, Error *error) {
    int count;
    if (!NVRTC_OK(nvrtcGetNumSupportedArchs(&count), error))
        return false;
    AUTO_FREE int *rising = calloc((size_t)count, sizeof *rising);
    if (!rising)
        return fail_no_memory(error);
    if (!NVRTC_OK(nvrtcGetSupportedArchs(rising), error))
        return false;
    *target = (CompileTarget){card};
    for (int i = 0; i < count && rising[i] <= card; i++)
        *target = (CompileTarget){rising[i], rising[i] != card};
    return true;
}

static bool run_compiler(nvrtcProgram program, CompileTarget target, StringView source,
                         Error *error) {
    int major, minor;
    if (!NVRTC_OK(nvrtcVersion(&major, &minor), error))
        return false;
    char architecture[64];
    snprintf(architecture, sizeof architecture, "--gpu-architecture=%s_%d",
             target.is_ptx ? "compute" : "sm", target.architecture);
    const char *options[] = {
        architecture,
        text_starts_with(source, NO_CONTRACTION_LINE) ? "--fmad=false" : "--fmad=true",
        "--std=c++17", "--minimal", "--disable-warnings",
        // The last two came with 12.9. For its cache NVRTC would load the driver and write to disk.
        "--no-cache",
        text_starts_with(source, QUICK_COMPILE_LINE) ? "--Ofast-compile=min" : "--Ofast-compile=0"};
    int count = (int)LENGTH(options) - (major > 12 || minor >= 9 ? 0 : 2);
    return NVRTC_OK(nvrtcCompileProgram(program, count, options), error) || add_log(program, error);
}

// PTX is written with its closing zero byte.
static bool write_code(nvrtcProgram program, bool is_ptx, FILE *out, Error *error) {
    size_t size;
    if (!(is_ptx ? NVRTC_OK(nvrtcGetPTXSize(program, &size), error)
                 : NVRTC_OK(nvrtcGetCUBINSize(program, &size), error)))
        return false;
    AUTO_FREE char *code = malloc(size);
    if (!code)
        return fail_no_memory(error);
    if (!(is_ptx ? NVRTC_OK(nvrtcGetPTX(program, code), error)
                 : NVRTC_OK(nvrtcGetCUBIN(program, code), error)))
        return false;
    fwrite(code, 1, size, out);
    return true;
}

static bool compile(const char *architecture, StringView source, FILE *out, Error *error) {
    AUTO_FREE char *text = strndup(source.data, source.size);
    if (!text)
        return fail_no_memory(error);
    int card = (int)strtol(architecture + strcspn(architecture, "0123456789"), NULL, 10);
    CompileTarget target;
    CLEANUP(destroy_program) nvrtcProgram program = NULL;
    return choose_target(card, &target, error) &&
           NVRTC_OK(nvrtcCreateProgram(&program, text, "formula.cu", LENGTH(header_names),
                                       header_texts, header_names),
                    error) &&
           run_compiler(program, target, source, error) &&
           write_code(program, target.is_ptx, out, error);
}

int main(int argc, char **argv) {
    // Without padding at the top of the heap, NVRTC makes malloc grow and shrink the heap
    // constantly.
    mallopt(M_TOP_PAD, 64 << 20);
    helper_limit_memory(4 * GIB);
    return helper_main(argc == 2 ? argv[1] : NULL, compile);
}
