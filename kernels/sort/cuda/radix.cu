// Orders long lines with CUB's radix sorts, which are stable and only queue work on the stream.
// cub::DeviceSegmentedSort is not used, because it synchronises with the host.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_segmented_radix_sort.cuh>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>

#include "kernels/sort/cuda/passes.cuh"

constexpr int THREADS = 256;

// The segmented sort gives each line only one block of threads. Sorting one line at a time, with
// the whole GPU, is chosen once a line has this many values for each line of the batch.
constexpr size_t MIN_LENGTH_PER_LINE_TO_SORT_ALONE = 8192;

// Makes the keys and positions of `lines` lines, from number `first_line` on.
template <typename Word>
__global__ void __launch_bounds__(THREADS)
    sort_read_keys(const __grid_constant__ SortPassWithBuffers sort, size_t first_line,
                   size_t lines, Word *keys, Word *positions) {
    size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x, length = sort.pass.length;
    if (i >= lines * length)
        return;
    keys[i] = load_sort_key(&sort.pass.format, sort.source, first_line * length + i);
    positions[i] = i % length;
}

template <typename Word>
__global__ void __launch_bounds__(THREADS)
    sort_write_ranks(const __grid_constant__ SortPassWithBuffers sort, size_t first_line,
                     size_t lines, const Word *keys, const Word *positions) {
    size_t i = (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (i >= lines * sort.pass.count)
        return;
    size_t line = i / sort.pass.count, rank = sort.pass.first + i % sort.pass.count;
    size_t sorted = line * sort.pass.length + rank;
    write_rank(&sort, first_line + line, rank, positions[sorted], keys[sorted]);
}

// Maps a line's number in a batch to the index of the line's first value.
struct SortSegmentOffsetFunctor {
    int length;
    __host__ __device__ int operator()(int line) const {
        return line * length;
    }
};

// Sorts the keys and positions of a batch. CUB fails if its storage, which is the rest of the
// scratch memory, is too small.
template <typename Word>
static bool sort_pairs(KernelLaunchContext *launch, const SortPassWithBuffers &sort, size_t lines,
                       cub::DoubleBuffer<Word> &keys, cub::DoubleBuffer<Word> &positions,
                       Error *error) {
    size_t length = sort.pass.length, arrays_bytes = 4 * radix_array_bytes(&sort.pass);
    void *storage = (char *)sort.scratch + arrays_bytes;
    size_t bytes = tensor_bytes(&node_outputs(launch->call.node)[SORT_SCRATCH]) - arrays_bytes;
    int key_bits = 8 * sort.pass.format.bytes;
    cudaStream_t stream = launch->gpu->stream;
    launch->kernel = "radix_sort";
    if (lines == 1)
        return CUDA_OK(cub::DeviceRadixSort::SortPairs(storage, bytes, keys, positions, length, 0,
                                                       key_bits, stream),
                       error);
    auto starts = thrust::make_transform_iterator(thrust::counting_iterator<int>(0),
                                                  SortSegmentOffsetFunctor{(int)length});
    return CUDA_OK(cub::DeviceSegmentedRadixSort::SortPairs(
                       storage, bytes, keys, positions, (int)(lines * length), (int)lines, starts,
                       starts + 1, 0, key_bits, stream),
                   error);
}

template <typename Word>
static bool sort_batch(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                       size_t first_line, size_t lines, Error *error) {
    Word *arrays = (Word *)sort.scratch;
    size_t words = radix_array_bytes(&sort.pass) / sizeof(Word);
    cub::DoubleBuffer<Word> keys(arrays, arrays + words);
    cub::DoubleBuffer<Word> positions(arrays + 2 * words, arrays + 3 * words);
    cudaStream_t stream = launch->gpu->stream;
    sort_read_keys<<<divide_up(lines * sort.pass.length, THREADS), THREADS, 0, stream>>>(
        sort, first_line, lines, keys.Current(), positions.Current());
    if (!check_launch(launch, "sort_read_keys", error) ||
        !sort_pairs(launch, sort, lines, keys, positions, error))
        return false;
    sort_write_ranks<<<divide_up(lines * sort.pass.count, THREADS), THREADS, 0, stream>>>(
        sort, first_line, lines, keys.Current(), positions.Current());
    return check_launch(launch, "sort_write_ranks", error);
}

bool sort_launch_radix_sort(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                            Error *error) {
    IndexRange share = range_of_slice(&launch->call, sort.pass.lines);
    auto run_batch = radix_is_wide(&sort.pass) ? sort_batch<uint64_t> : sort_batch<uint32_t>;
    for (size_t line = share.first, lines; line < share.end; line += lines) {
        lines = MIN(sort.pass.batch_lines, share.end - line);
        if (sort.pass.length >= lines * MIN_LENGTH_PER_LINE_TO_SORT_ALONE)
            lines = 1;
        if (!run_batch(launch, sort, line, lines, error))
            return false;
    }
    return true;
}
