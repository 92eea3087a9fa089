// cub::DeviceScan is not used, because the order in which its look-back adds floats depends on
// timing.
#include <cub/warp/warp_scan.cuh>

#include "kernels/cuda_ops.h"
#include "kernels/scan/pass.h"

constexpr int WARP = 32, THREADS = 256, ITEMS = 8;

// Runs a pass on the chunks in `share`, with a group of LANES threads, a warp or a single thread,
// for each chunk. The group loads ITEMS rows of LANES values, and then scans each row.
template <typename Value, typename Sum, int LANES>
__global__ void __launch_bounds__(THREADS)
    scan_chunks(ScanPass pass, IndexRange share, const Value *source, const Sum *carries,
                void *target) {
    using WarpScan = cub::WarpScan<Sum>;
    __shared__ typename WarpScan::TempStorage storage[THREADS / WARP];
    size_t index = share.first + ((size_t)blockIdx.x * THREADS + threadIdx.x) / LANES;
    if (index >= share.end)
        return;
    ScanChunk chunk = scan_chunk(&pass, index);
    unsigned lane = threadIdx.x % LANES, length = chunk.length;
    Sum carry = carries && chunk.has_carry ? carries[index - pass.inner] : EMPTY_SUM(Sum);
    for (unsigned start = 0; start < length; start += ITEMS * LANES) {
        Value values[ITEMS];
        UNROLLED
        for (int row = 0; row < ITEMS; row++) {
            unsigned i = start + row * LANES + lane;
            values[row] = i < length ? source[chunk.first + i * pass.inner] : EMPTY_SUM(Value);
        }
        UNROLLED
        for (int row = 0; row < ITEMS; row++) {
            if (start + row * LANES >= length)
                break;
            unsigned i = start + row * LANES + lane;
            Sum prefix = values[row], total = prefix;
            if constexpr (LANES == WARP) {
                WarpScan(storage[threadIdx.x / WARP]).InclusiveSum((Sum)values[row], prefix, total);
                __syncwarp();
            }
            if (!pass.is_summing && i < length)
                ((Value *)target)[chunk.first + i * pass.inner] = (Value)(carry + prefix);
            carry += total;
        }
    }
    if (pass.is_summing && lane == 0)
        ((Sum *)target)[index] = carry;
}

template <typename Value, typename Sum>
static bool launch_pass(KernelLaunchContext *launch, Error *error) {
    const GraphOpInvocation *call = &launch->call;
    const ScanPass &pass = *(const ScanPass *)node_attributes(call->node);
    IndexRange share = range_of_slice(call, scan_chunk_count(&pass));
    bool uses_warps = scan_uses_warps(&pass);
    size_t blocks = divide_up(share.end - share.first, uses_warps ? THREADS / WARP : THREADS);
    if (!blocks)
        return true;
    auto kernel = uses_warps ? scan_chunks<Value, Sum, WARP> : scan_chunks<Value, Sum, 1>;
    kernel<<<blocks, THREADS, 0, launch->gpu->stream>>>(
        pass, share, (const Value *)call_input(call, SCAN_SOURCE),
        (const Sum *)call_input(call, SCAN_CARRIES), call_output(call, 0));
    return check_launch(launch, "scan_chunks", error);
}

static bool launch_scan(KernelLaunchContext *launch, Error *error) {
    Dtype dtype = node_inputs(launch->call.node)[SCAN_SOURCE].dtype;
    return dtype == DTYPE_FLOAT32   ? launch_pass<float, double>(launch, error)
           : dtype == DTYPE_FLOAT64 ? launch_pass<double, double>(launch, error)
                                    : launch_pass<uint64_t, uint64_t>(launch, error);
}

const GraphOpCudaCallbacks scan_on_cuda = {launch_scan};
