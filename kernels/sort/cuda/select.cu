// The groups' extremes and the radix selection on a GPU. `Bits` is the unsigned type that is as
// wide as a value.
//
// With many lines, or short ones, a block of threads does a line's whole selection in one kernel.
// Otherwise each line is cut into chunks, a block for each, and every step is a kernel.
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

#include "kernels/sort/cuda/passes.cuh"

constexpr int WARP = 32, THREADS = 256, ITEMS = 8, TILE = THREADS * ITEMS;
constexpr size_t MIN_CHUNK_LENGTH = 4 * TILE, BLOCKS_TO_FILL_GPU = 2048;
static_assert(MIN_GROUP_LENGTH % (WARP * ITEMS) == 0 && SEARCH_BINS % THREADS == 0);

template <typename Bits>
static __device__ auto key_of(const SortKeyFormat &format, Bits bits) {
    if constexpr (sizeof(Bits) == 8)
        return sort_key_64(&format, bits);
    else
        return sort_key_32(&format, bits);
}

// A warp finds the extreme key of one group. `share` counts the groups of all lines.
template <typename Bits>
__global__ void __launch_bounds__(THREADS)
    sort_group_extremes(const __grid_constant__ SortPassWithBuffers sort, IndexRange share) {
    const SortNodeAttributes &pass = sort.pass;
    size_t number = share.first + (size_t)blockIdx.x * (THREADS / WARP) + threadIdx.x / WARP;
    if (number >= share.end)
        return;
    size_t line = number / groups_per_line(&pass), group = number % groups_per_line(&pass);
    const Bits *values =
        (const Bits *)sort.source + line * pass.length + (group << pass.group_shift);
    using Key = decltype(key_of(pass.format, Bits()));
    Key flip = pass.is_from_end ? ~Key() : 0, least = ~Key();
    unsigned length = group_length(&pass, group), i = threadIdx.x % WARP;
    for (; i + (ITEMS - 1) * WARP < length; i += ITEMS * WARP) {
        Bits bits[ITEMS];
        UNROLLED
        for (int item = 0; item < ITEMS; item++)
            bits[item] = (values + i)[item * WARP];
        UNROLLED
        for (int item = 0; item < ITEMS; item++)
            least = min(least, key_of(pass.format, bits[item]) ^ flip);
    }
    for (; i < length; i += WARP)
        least = min(least, key_of(pass.format, values[i]) ^ flip);
    UNROLLED
    for (int distance = WARP / 2; distance; distance /= 2)
        least = min(least, __shfl_xor_sync(~0U, least, distance));
    if (threadIdx.x % WARP == 0)
        ((Bits *)sort.values)[number] = (Bits)(least ^ flip);
}

// Loads ITEMS candidates that are STEP apart, from number `first` on, and then calls
// `visit(index, key)` for each of them that is before `end`.
template <typename Bits, int STEP, typename Visit>
static __device__ void visit_items(const SortNodeAttributes &pass,
                                   const SelectionCandidates &candidates, size_t first, size_t end,
                                   Visit visit) {
    const Bits *values = (const Bits *)candidates.values;
    int rest = first < end ? (int)MIN(end - first, (size_t)TILE) : 0;
    Bits bits[ITEMS];
    if (candidates.groups) {
        UNROLLED
        for (int item = 0; item < ITEMS; item++)
            bits[item] = values[candidate_position(&pass, &candidates,
                                                   item * STEP < rest ? first + item * STEP : 0)];
    } else {
        UNROLLED
        for (int item = 0; item < ITEMS; item++)
            bits[item] = item * STEP < rest ? values[first + item * STEP] : 0;
    }
    UNROLLED
    for (int item = 0; item < ITEMS; item++)
        if (item * STEP < rest)
            visit(first + item * STEP, key_of(pass.format, bits[item]));
}

// The block fills `histograms`, in shared memory, from a chunk of the candidates.
template <typename Bits>
static __device__ void count_digits(const SortNodeAttributes &pass,
                                    const SelectionCandidates &candidates, IndexRange chunk,
                                    const RadixSelection &search, unsigned *histograms) {
    for (int bin = threadIdx.x; bin < 2 * SEARCH_BINS; bin += THREADS)
        histograms[bin] = 0;
    __syncthreads();
    for (size_t tile = chunk.first; tile < chunk.end; tile += TILE)
        visit_items<Bits, THREADS>(pass, candidates, tile + threadIdx.x, chunk.end,
                                   [&](size_t, uint64_t key) {
                                       int bin = search_bin(&search, key);
                                       if (bin >= 0)
                                           atomicAdd(&histograms[bin], 1);
                                   });
    __syncthreads();
}

using BlockScan = cub::BlockScan<uint64_t, THREADS, cub::BLOCK_SCAN_WARP_SCANS>;

// The block finds each boundary's bin, and every thread advances its own copy of the search.
template <typename Count>
static __device__ void find_next_digits(RadixSelection &search, const Count *histograms) {
    constexpr int BINS_PER_THREAD = SEARCH_BINS / THREADS;
    __shared__ BlockScan::TempStorage storage;
    __shared__ BoundaryBin found[2];
    UNROLLED
    for (int boundary = 0; boundary < 2; boundary++) {
        unsigned first_digit = threadIdx.x * BINS_PER_THREAD;
        const Count *bins = histograms + search_first_bin(&search, boundary) + first_digit;
        uint64_t inside = 0, before, rank = search.rank[boundary];
        UNROLLED
        for (int i = 0; i < BINS_PER_THREAD; i++)
            inside += bins[i];
        BlockScan(storage).ExclusiveSum(inside, before);
        if (before <= rank && rank < before + inside) {
            unsigned i = 0;
            while (before + bins[i] <= rank)
                before += bins[i++];
            found[boundary] = {first_digit + i, before, bins[i]};
        }
        __syncthreads();
    }
    search_advance(&search, found);
    __syncthreads();
}

// The tally of a tile fits in one word, so that one scan serves its three counts.
static __device__ uint64_t pack(RadixSelectKeyCounts tally) {
    return tally.low | tally.between << 16 | tally.high << 32;
}

static __device__ RadixSelectKeyCounts unpack(uint64_t word) {
    return {word & 0xFFFF, word >> 16 & 0xFFFF, word >> 32};
}

// The block writes the wanted candidates of a chunk. `tally` covers the candidates before the
// chunk. Each thread takes neighbouring candidates, so that the threads are in order of position.
template <typename Bits>
static __device__ void write_selected(const SortPassWithBuffers &sort,
                                      const SelectionCandidates &candidates, IndexRange chunk,
                                      const RadixSelection &search, RadixSelectKeyCounts tally) {
    __shared__ BlockScan::TempStorage storage;
    for (size_t tile = chunk.first; tile < chunk.end; tile += TILE) {
        size_t first = tile + threadIdx.x * ITEMS;
        uint64_t own = 0, before, total;
        visit_items<Bits, 1>(sort.pass, candidates, first, chunk.end, [&](size_t, uint64_t key) {
            own += pack(search_tally(&search, key));
        });
        BlockScan(storage).ExclusiveSum(own, before, total);
        RadixSelectKeyCounts running = tally_add(tally, unpack(before));
        if (search_selected(&search, tally_add(running, unpack(own))) >
            search_selected(&search, running))
            visit_items<Bits, 1>(
                sort.pass, candidates, first, chunk.end, [&](size_t index, uint64_t key) {
                    select_candidate(&sort, &candidates, &search, index, key, &running);
                });
        tally = tally_add(tally, unpack(total));
        __syncthreads();
    }
}

static __device__ RadixSelection start_search(const SortNodeAttributes &pass,
                                              const SelectionCandidates &candidates) {
    return search_start(pass.format.bytes, SEARCH_DIGIT_BITS, candidates.first, pass.count);
}

template <typename Bits>
__global__ void __launch_bounds__(THREADS)
    sort_select_lines(const __grid_constant__ SortPassWithBuffers sort, size_t first_line) {
    __shared__ unsigned histograms[2 * SEARCH_BINS];
    SelectionCandidates candidates = selection_candidates(&sort, first_line + blockIdx.x);
    IndexRange whole = {0, candidates.length};
    RadixSelection search = start_search(sort.pass, candidates);
    while (!search.is_done) {
        count_digits<Bits>(sort.pass, candidates, whole, search, histograms);
        find_next_digits(search, histograms);
    }
    write_selected<Bits>(sort, candidates, whole, search, {});
}

// In the kernels that share a line between blocks, blockIdx.y is the line's number in the slice,
// and blockIdx.x the chunk's number in the line.
static __device__ MultiBlockRadixSelection &shared_selection(const SortPassWithBuffers &sort) {
    return ((MultiBlockRadixSelection *)sort.scratch)[blockIdx.y];
}

// Chunks begin at whole tiles, which keeps a warp's loads aligned if the line is.
static __device__ IndexRange chunk_of_block(const SelectionCandidates &candidates) {
    IndexRange tiles = range_part((candidates.length + TILE - 1) / TILE, blockIdx.x, gridDim.x);
    return {MIN(tiles.first * TILE, candidates.length), MIN(tiles.end * TILE, candidates.length)};
}

// One block for each line starts the search, or advances it by a digit, and clears the histograms.
__global__ void __launch_bounds__(THREADS)
    sort_advance_search(const __grid_constant__ SortPassWithBuffers sort, size_t first_line,
                        bool starts) {
    MultiBlockRadixSelection &shared = shared_selection(sort);
    RadixSelection search =
        starts ? start_search(sort.pass, selection_candidates(&sort, first_line + blockIdx.y))
               : shared.search;
    if (search.is_done)
        return;
    if (!starts)
        find_next_digits(search, shared.histograms);
    if (threadIdx.x == 0)
        shared.search = search;
    for (int bin = threadIdx.x; bin < 2 * SEARCH_BINS; bin += THREADS)
        shared.histograms[bin] = 0;
}

template <typename Bits>
__global__ void __launch_bounds__(THREADS)
    sort_count_chunk_digits(const __grid_constant__ SortPassWithBuffers sort, size_t first_line) {
    __shared__ unsigned histograms[2 * SEARCH_BINS];
    MultiBlockRadixSelection &shared = shared_selection(sort);
    RadixSelection search = shared.search;
    if (search.is_done)
        return;
    SelectionCandidates candidates = selection_candidates(&sort, first_line + blockIdx.y);
    count_digits<Bits>(sort.pass, candidates, chunk_of_block(candidates), search, histograms);
    for (int bin = threadIdx.x; bin < 2 * SEARCH_BINS; bin += THREADS)
        if (histograms[bin])
            atomicAdd(&shared.histograms[bin], (unsigned long long)histograms[bin]);
}

// Returns the sum of the threads' tallies to every thread. A kernel may call this only once.
static __device__ RadixSelectKeyCounts sum_in_block(RadixSelectKeyCounts own) {
    using BlockReduce = cub::BlockReduce<RadixSelectKeyCounts, THREADS>;
    __shared__ BlockReduce::TempStorage storage;
    __shared__ RadixSelectKeyCounts total;
    RadixSelectKeyCounts sum = BlockReduce(storage).Reduce(
        own, [](RadixSelectKeyCounts a, RadixSelectKeyCounts b) { return tally_add(a, b); });
    if (threadIdx.x == 0)
        total = sum;
    __syncthreads();
    return total;
}

template <typename Bits>
__global__ void __launch_bounds__(THREADS)
    sort_tally_chunks(const __grid_constant__ SortPassWithBuffers sort, size_t first_line) {
    MultiBlockRadixSelection &shared = shared_selection(sort);
    RadixSelection search = shared.search;
    SelectionCandidates candidates = selection_candidates(&sort, first_line + blockIdx.y);
    IndexRange chunk = chunk_of_block(candidates);
    RadixSelectKeyCounts tally = {};
    for (size_t tile = chunk.first; tile < chunk.end; tile += TILE)
        visit_items<Bits, THREADS>(
            sort.pass, candidates, tile + threadIdx.x, chunk.end,
            [&](size_t, uint64_t key) { tally = tally_add(tally, search_tally(&search, key)); });
    tally = sum_in_block(tally);
    if (threadIdx.x == 0)
        shared.tallies[blockIdx.x] = tally;
}

// A chunk that holds no wanted candidate is not read again.
template <typename Bits>
__global__ void __launch_bounds__(THREADS)
    sort_select_chunks(const __grid_constant__ SortPassWithBuffers sort, size_t first_line) {
    const MultiBlockRadixSelection &shared = shared_selection(sort);
    RadixSelection search = shared.search;
    RadixSelectKeyCounts before = {};
    for (unsigned chunk = threadIdx.x; chunk < blockIdx.x; chunk += THREADS)
        before = tally_add(before, shared.tallies[chunk]);
    before = sum_in_block(before);
    if (search_selected(&search, tally_add(before, shared.tallies[blockIdx.x])) ==
        search_selected(&search, before))
        return;
    SelectionCandidates candidates = selection_candidates(&sort, first_line + blockIdx.y);
    write_selected<Bits>(sort, candidates, chunk_of_block(candidates), search, before);
}

// The kernels for values of one width.
struct SelectionKernels {
    void (*group_extremes)(SortPassWithBuffers, IndexRange);
    void (*select_lines)(SortPassWithBuffers, size_t),
        (*count_chunk_digits)(SortPassWithBuffers, size_t);
    void (*tally_chunks)(SortPassWithBuffers, size_t),
        (*select_chunks)(SortPassWithBuffers, size_t);
};

template <typename Bits>
static SelectionKernels kernels_of() {
    return {sort_group_extremes<Bits>, sort_select_lines<Bits>, sort_count_chunk_digits<Bits>,
            sort_tally_chunks<Bits>, sort_select_chunks<Bits>};
}

static SelectionKernels kernels_for(const SortNodeAttributes &pass) {
    return pass.format.bytes == 8   ? kernels_of<uint64_t>()
           : pass.format.bytes == 4 ? kernels_of<uint32_t>()
           : pass.format.bytes == 2 ? kernels_of<uint16_t>()
                                    : kernels_of<uint8_t>();
}

bool sort_launch_group_extremes(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                                Error *error) {
    IndexRange share = range_of_slice(&launch->call, sort.pass.lines * groups_per_line(&sort.pass));
    size_t blocks = divide_up(share.end - share.first, THREADS / WARP);
    if (!blocks)
        return true;
    kernels_for(sort.pass).group_extremes<<<blocks, THREADS, 0, launch->gpu->stream>>>(sort, share);
    return check_launch(launch, "sort_group_extremes", error);
}

// Queues the kernels for every digit. Those after a search has ended return at once.
static bool launch_in_chunks(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                             size_t first_line, dim3 grid, Error *error) {
    SelectionKernels kernels = kernels_for(sort.pass);
    cudaStream_t stream = launch->gpu->stream;
    size_t digits = divide_up(8 * sort.pass.format.bytes, SEARCH_DIGIT_BITS);
    for (size_t known = 0; known <= digits; known++) {
        sort_advance_search<<<dim3(1, grid.y), THREADS, 0, stream>>>(sort, first_line, !known);
        if (!check_launch(launch, "sort_advance_search", error))
            return false;
        bool is_last = known == digits;
        auto kernel = is_last ? kernels.tally_chunks : kernels.count_chunk_digits;
        kernel<<<grid, THREADS, 0, stream>>>(sort, first_line);
        if (!check_launch(launch, is_last ? "sort_tally_chunks" : "sort_count_chunk_digits", error))
            return false;
    }
    kernels.select_chunks<<<grid, THREADS, 0, stream>>>(sort, first_line);
    return check_launch(launch, "sort_select_chunks", error);
}

bool sort_launch_selection(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                           Error *error) {
    IndexRange share = range_of_slice(&launch->call, sort.pass.lines);
    size_t lines = share.end - share.first, length = values_read_per_line(&sort.pass);
    if (!lines)
        return true;
    if (length >= MIN_SHARED_SELECTION_LENGTH && lines <= MAX_SHARED_SELECTION_LINES) {
        size_t chunks = MIN(length / MIN_CHUNK_LENGTH, BLOCKS_TO_FILL_GPU / lines);
        dim3 grid(MIN(chunks, (size_t)MAX_SEARCH_CHUNKS), lines);
        return launch_in_chunks(launch, sort, share.first, grid, error);
    }
    kernels_for(sort.pass).select_lines<<<lines, THREADS, 0, launch->gpu->stream>>>(sort,
                                                                                    share.first);
    return check_launch(launch, "sort_select_lines", error);
}
