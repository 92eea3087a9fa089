// The sort op's entry on a GPU, and the ordering of short lines.
#include "kernels/sort/cuda/passes.cuh"

// A block takes as many whole lines as it has threads for. Each thread finds the rank of one value,
// by counting the values of its line that come before it.
template <typename Key>
__global__ void __launch_bounds__(MAX_SHORT_LINE)
    sort_short_lines(const __grid_constant__ SortPassWithBuffers sort, IndexRange lines) {
    __shared__ Key keys[MAX_SHORT_LINE];
    unsigned length = sort.pass.length, block_lines = MAX_SHORT_LINE / length;
    unsigned line_in_block = threadIdx.x / length, position = threadIdx.x % length;
    size_t line = lines.first + (size_t)blockIdx.x * block_lines + line_in_block;
    bool has_value = line_in_block < block_lines && line < lines.end;
    Key key =
        has_value ? load_sort_key(&sort.pass.format, sort.source, line * length + position) : 0;
    keys[threadIdx.x] = key;
    __syncthreads();
    if (!has_value)
        return;
    const Key *others = keys + line_in_block * length;
    unsigned rank = 0;
    for (unsigned i = 0; i < length; i++)
        rank += i < position ? others[i] <= key : others[i] < key;
    write_rank(&sort, line, rank, position, key);
}

static bool launch_short_lines(KernelLaunchContext *launch, const SortPassWithBuffers &sort,
                               Error *error) {
    IndexRange lines = range_of_slice(&launch->call, sort.pass.lines);
    size_t blocks = divide_up(lines.end - lines.first, MAX_SHORT_LINE / sort.pass.length);
    if (!blocks)
        return true;
    auto kernel =
        sort.pass.format.bytes == 8 ? sort_short_lines<uint64_t> : sort_short_lines<uint32_t>;
    kernel<<<blocks, MAX_SHORT_LINE, 0, launch->gpu->stream>>>(sort, lines);
    return check_launch(launch, "sort_short_lines", error);
}

static bool launch_sort(KernelLaunchContext *launch, Error *error) {
    SortPassWithBuffers sort = sort_operands(&launch->call);
    if (!sort.pass.lines)
        return true;
    if (sort.pass.kind == SORT_PASS_GROUP_EXTREMES)
        return sort_launch_group_extremes(launch, sort, error);
    if (sort.pass.kind == SORT_PASS_SELECT)
        return sort_launch_selection(launch, sort, error);
    return sort.pass.length <= MAX_SHORT_LINE ? launch_short_lines(launch, sort, error)
                                              : sort_launch_radix_sort(launch, sort, error);
}

const GraphOpCudaCallbacks sort_on_cuda = {launch_sort};
