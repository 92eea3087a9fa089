#include <assert.h>

#include "kernels/cpu_ops.h"
#include "kernels/scan/pass.h"

enum { MAX_STRIP_WIDTH = 512, VALUES_PER_PART = 1 << 15 };

// A pass of a scan, with the addresses of its tensors.
typedef struct {
    ScanPass pass;
    const void *source, *carries;
    void *target;
} ScanPassWithBuffers;

// Runs a pass on `width` chunks that lie side by side, from number `index` on.
typedef void ScanStripFunction(const ScanPassWithBuffers *scan, size_t index, size_t width);

// A lone chunk has a loop of its own, which keeps its sum in a register.
#define DEFINE_SCAN_STRIP(name, Value, Sum)                                                        \
    VECTORIZED static void name(const ScanPassWithBuffers *scan, size_t index, size_t width) {     \
        const ScanPass pass = scan->pass;                                                          \
        const ScanChunk chunk = scan_chunk(&pass, index);                                          \
        const Value *source = scan->source;                                                        \
        const Sum *carries = chunk.has_carry ? scan->carries : NULL;                               \
        Value *target = pass.is_summing ? NULL : scan->target;                                     \
        size_t end = chunk.first + chunk.length * pass.inner;                                      \
        Sum sums[MAX_STRIP_WIDTH];                                                                 \
        for (size_t i = 0; i < width; i++)                                                         \
            sums[i] = carries ? carries[index + i - pass.inner] : EMPTY_SUM(Sum);                  \
        if (width == 1) {                                                                          \
            Sum sum = sums[0];                                                                     \
            for (size_t at = chunk.first; at < end; at += pass.inner) {                            \
                sum += source[at];                                                                 \
                if (target)                                                                        \
                    target[at] = (Value)sum;                                                       \
            }                                                                                      \
            sums[0] = sum;                                                                         \
        }                                                                                          \
        for (size_t row = chunk.first; width > 1 && row < end; row += pass.inner) {                \
            for (size_t i = 0; i < width; i++)                                                     \
                sums[i] += source[row + i];                                                        \
            for (size_t i = 0; target && i < width; i++)                                           \
                target[row + i] = (Value)sums[i];                                                  \
        }                                                                                          \
        if (pass.is_summing)                                                                       \
            memcpy((Sum *)scan->target + index, sums, width * sizeof *sums);                       \
    }

DEFINE_SCAN_STRIP(scan_float32_strip, float, double)
DEFINE_SCAN_STRIP(scan_float64_strip, double, double)
DEFINE_SCAN_STRIP(scan_integer_strip, uint64_t, uint64_t)

bool scan_on_cpu(const GraphOpInvocation *call, Error *error) {
    (void)error;
    ScanPassWithBuffers scan = {*(const ScanPass *)node_attributes(call->node),
                                call_input(call, SCAN_SOURCE), call_input(call, SCAN_CARRIES),
                                call_output(call, 0)};
    Dtype dtype = node_inputs(call->node)[SCAN_SOURCE].dtype;
    ScanStripFunction *scan_strip = dtype == DTYPE_FLOAT32   ? scan_float32_strip
                                    : dtype == DTYPE_FLOAT64 ? scan_float64_strip
                                                             : scan_integer_strip;
    IndexRange share = range_of_slice(call, scan_chunk_count(&scan.pass));
    size_t count = share.end - share.first, inner = scan.pass.inner;
    if (!count)
        return true;
    assert(scan.source && scan.target);
    // A part has enough chunks side by side to use whole cache lines.
    size_t part_size = MAX(VALUES_PER_PART / MIN(scan.pass.chunk_length, scan.pass.length),
                           MIN(inner, MAX_STRIP_WIDTH));
#pragma omp parallel for if (count > part_size)
    for (size_t first = share.first; first < share.end; first += part_size) {
        size_t end = MIN(first + part_size, share.end);
        for (size_t index = first, width; index < end; index += width) {
            width = MIN(MIN(end - index, inner - index % inner), MAX_STRIP_WIDTH);
            scan_strip(&scan, index, width);
        }
    }
    return true;
}
