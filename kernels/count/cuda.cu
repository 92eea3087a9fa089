// Atomic operations on one address run one at a time, so items are combined twice before they reach
// the table. A thread combines its consecutive items of one bin in registers. A block combines
// items in a direct-mapped cache of bins in shared memory, where the first bin to ask for a slot
// keeps it. A bin whose slot is taken goes straight to the table.
#include "kernels/count/pass.h"
#include "kernels/cuda_ops.h"

constexpr int THREADS = 512, ITEMS = 4;
constexpr size_t MIN_BLOCK_ITEMS = 1 << 12, MAX_BLOCK_ITEMS = 1 << 16, BLOCKS_TO_FILL_GPU = 1024;

// A block's cache of bins. Shared memory has fast atomic operations only on 32 bits. So a digit is
// held as two halves, and a position as its distance from the block's first item.
template <CountPassKind KIND>
struct BincountThreadBlockCache {
    static constexpr int WORDS = KIND == COUNT_PASS_DIGITS ? 2 : 1;
    static constexpr unsigned SLOTS = 4096 / WORDS;
    unsigned tags[SLOTS]; // 0 for a free slot, or else 1 + bin / SLOTS
    unsigned low[WORDS][SLOTS], high[WORDS][KIND == COUNT_PASS_DIGITS ? SLOTS : 1];
};

template <CountPassKind KIND>
static __device__ void add_to_table(const BincountPassWithBuffers &count, size_t bin,
                                    BincountContribution words) {
    constexpr int WORDS = BincountThreadBlockCache<KIND>::WORDS;
    UNROLLED
    for (int word = 0; word < WORDS; word++) {
        long long *total = (long long *)count.target + bin * WORDS + word;
        if (count_takes_maxima(KIND))
            atomicMax(total, (long long)words.word[word]);
        else if (words.word[word])
            atomicAdd((unsigned long long *)total, (unsigned long long)words.word[word]);
    }
}

// The cache holds each word less `base`.
template <CountPassKind KIND>
static __device__ void add_to_cache(const BincountPassWithBuffers &count,
                                    BincountThreadBlockCache<KIND> &cache, int64_t base, size_t bin,
                                    BincountContribution words) {
    unsigned slot = bin % cache.SLOTS, tag = bin / cache.SLOTS + 1;
    if (count.pass.bin_count > cache.SLOTS) {
        unsigned owner = atomicCAS(&cache.tags[slot], 0, tag);
        if (owner && owner != tag)
            return add_to_table<KIND>(count, bin, words);
    }
    UNROLLED
    for (int word = 0; word < cache.WORDS; word++) {
        uint64_t value = words.word[word] - base;
        unsigned low = value;
        if constexpr (KIND == COUNT_PASS_DIGITS) {
            unsigned old = atomicAdd(&cache.low[word][slot], low), carry = old + low < old;
            atomicAdd(&cache.high[word][slot], (unsigned)(value >> 32) + carry);
        } else if (count_takes_maxima(KIND)) {
            atomicMax(&cache.low[word][slot], low);
        } else {
            atomicAdd(&cache.low[word][slot], low);
        }
    }
}

template <CountPassKind KIND>
static __device__ void flush_cache(const BincountPassWithBuffers &count,
                                   const BincountThreadBlockCache<KIND> &cache, int64_t base,
                                   unsigned slots) {
    for (unsigned slot = threadIdx.x; slot < slots; slot += THREADS) {
        BincountContribution words = {};
        UNROLLED
        for (int word = 0; word < cache.WORDS; word++) {
            uint64_t high = KIND == COUNT_PASS_DIGITS ? cache.high[word][slot] : 0;
            words.word[word] = (int64_t)(high << 32 | cache.low[word][slot]);
        }
        if (!words.word[0] && !words.word[1])
            continue;
        words.word[0] += base;
        size_t tag = max(cache.tags[slot], 1U);
        add_to_table<KIND>(count, (tag - 1) * cache.SLOTS + slot, words);
    }
}

// A thread's share of the block's items, which is every THREADS-th from `first` on.
template <CountPassKind KIND>
static __device__ void add_items(const BincountPassWithBuffers &count,
                                 BincountThreadBlockCache<KIND> &cache, int64_t base, size_t first,
                                 size_t end) {
    size_t run_bin = SIZE_MAX;
    BincountContribution run = {};
    for (; first < end; first += ITEMS * THREADS) {
        uint64_t bins[ITEMS];
        double weights[ITEMS];
#define LOAD_ITEMS(Type)                                                                           \
    UNROLLED                                                                                       \
    for (int i = 0; i < ITEMS; i++)                                                                \
    bins[i] = first + i * THREADS < end                                                            \
                  ? (uint64_t)((const Type *)count.bins)[first + i * THREADS]                      \
                  : UINT64_MAX
        WITH_BIN_TYPE(count.pass.bin_dtype, LOAD_ITEMS)
        UNROLLED
        for (int i = 0; i < ITEMS; i++)
            weights[i] = count_has_weights(KIND) && first + i * THREADS < end
                             ? count.weights[first + i * THREADS]
                             : 0;
        UNROLLED
        for (int i = 0; i < ITEMS; i++) {
            if (bins[i] >= count.pass.bin_count)
                continue;
            BincountContribution words =
                item_words(&count, KIND, first + i * THREADS, bins[i], weights[i]);
            if (bins[i] == run_bin)
                words = {{combine_words(KIND, run.word[0], words.word[0]),
                          combine_words(KIND, run.word[1], words.word[1])}};
            else if (run_bin != SIZE_MAX)
                add_to_cache(count, cache, base, run_bin, run);
            run_bin = bins[i];
            run = words;
        }
    }
    if (run_bin != SIZE_MAX)
        add_to_cache(count, cache, base, run_bin, run);
}

template <CountPassKind KIND>
__global__ void __launch_bounds__(THREADS)
    count_items(const __grid_constant__ BincountPassWithBuffers count, IndexRange share,
                size_t block_items) {
    __shared__ BincountThreadBlockCache<KIND> cache;
    unsigned slots = MIN(count.pass.bin_count, (size_t)cache.SLOTS);
    for (unsigned slot = threadIdx.x; slot < slots; slot += THREADS) {
        cache.tags[slot] = cache.low[0][slot] = 0;
        if constexpr (KIND == COUNT_PASS_DIGITS)
            cache.low[1][slot] = cache.high[0][slot] = cache.high[1][slot] = 0;
    }
    __syncthreads();
    size_t first = share.first + blockIdx.x * block_items;
    // With this base, a slot that holds 0 has nothing to add to the table.
    int64_t base = KIND == COUNT_PASS_POSITIONS   ? (int64_t)first - 1
                   : KIND == COUNT_PASS_EXPONENTS ? -1
                                                  : 0;
    add_items(count, cache, base, first + threadIdx.x, MIN(first + block_items, share.end));
    __syncthreads();
    flush_cache(count, cache, base, slots);
}

__global__ void __launch_bounds__(THREADS)
    count_round_sums(const __grid_constant__ BincountPassWithBuffers count, IndexRange bins) {
    size_t bin = bins.first + (size_t)blockIdx.x * THREADS + threadIdx.x;
    if (bin < bins.end)
        ((double *)count.target)[bin] = round_digits(&count, bin);
}

static bool fill_table(KernelLaunchContext *launch, const BincountPassWithBuffers &count,
                       Error *error) {
    CountPassKind kind = count.pass.kind;
    cudaStream_t stream = launch->gpu->stream;
    size_t bytes = tensor_bytes(node_outputs(launch->call.node));
    if (launch->call.slice == 0 &&
        !CUDA_OK(cudaMemsetAsync(count.target, count_empty_byte(kind), bytes, stream), error))
        return false;
    IndexRange share = range_of_slice(&launch->call, count.pass.item_count);
    size_t items = share.end - share.first;
    if (!items)
        return true;
    size_t block_items =
        MIN(round_up(divide_up(items, BLOCKS_TO_FILL_GPU), MIN_BLOCK_ITEMS), MAX_BLOCK_ITEMS);
    auto kernel = kind == COUNT_PASS_ITEMS       ? count_items<COUNT_PASS_ITEMS>
                  : kind == COUNT_PASS_POSITIONS ? count_items<COUNT_PASS_POSITIONS>
                  : kind == COUNT_PASS_EXPONENTS ? count_items<COUNT_PASS_EXPONENTS>
                                                 : count_items<COUNT_PASS_DIGITS>;
    kernel<<<divide_up(items, block_items), THREADS, 0, stream>>>(count, share, block_items);
    return check_launch(launch, "count_items", error);
}

static bool launch_count(KernelLaunchContext *launch, Error *error) {
    BincountPassWithBuffers count = count_operands(&launch->call);
    if (count.pass.kind != COUNT_PASS_ROUND)
        return !count.pass.bin_count || fill_table(launch, count, error);
    IndexRange bins = range_of_slice(&launch->call, count.pass.bin_count);
    size_t blocks = divide_up(bins.end - bins.first, THREADS);
    if (!blocks)
        return true;
    count_round_sums<<<blocks, THREADS, 0, launch->gpu->stream>>>(count, bins);
    return check_launch(launch, "count_round_sums", error);
}

const GraphOpCudaCallbacks count_on_cuda = {launch_count};
