#include "kernels/fused/axes.h"

#include <stdlib.h>

#include "base/size.h"

enum { CACHE_LINE_BYTES = 128 };

static ptrdiff_t stride_of(const FusedNodeSpec *spec, int tensor, int axis) {
    if (tensor < spec->input_count)
        return spec->inputs[tensor].strides[axis];
    return axis < spec->shape.rank - spec->reduced_rank ? spec->target.strides[axis] : 0;
}

// How much a tensor's layout matters to the order of the axes: its count of distinct values. A
// target wins a tie with an input, because scattered writes cost more than scattered reads.
static double weight_of(const FusedNodeSpec *spec, int tensor) {
    double weight = tensor == spec->input_count ? 1.5 : spec->inputs[tensor].buffer != NO_BUFFER;
    for (int axis = 0; axis < spec->shape.rank; axis++)
        weight *= stride_of(spec, tensor, axis) ? (double)spec->shape.axes[axis] : 1;
    return weight;
}

static bool has_longer_steps(const FusedNodeSpec *spec, int axis, int other_axis) {
    double votes = 0;
    for (int tensor = 0; tensor <= spec->input_count; tensor++) {
        long step = labs(stride_of(spec, tensor, axis));
        long other_step = labs(stride_of(spec, tensor, other_axis));
        if (step && other_step && step != other_step)
            votes += step > other_step ? weight_of(spec, tensor) : -weight_of(spec, tensor);
    }
    return votes > 0;
}

// Lists the spec's axes from `first` to before `end` that are longer than 1, and returns their
// count. If they may move, the axes with the longest steps come first.
static int order_axes(const FusedNodeSpec *spec, int first, int end, bool may_move, int *order) {
    int count = 0;
    for (int axis = first; axis < end; axis++) {
        if (spec->shape.axes[axis] == 1)
            continue;
        int place = count++;
        for (; may_move && place > 0 && has_longer_steps(spec, axis, order[place - 1]); place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
    return count;
}

// Whether, in every tensor, one step along `outer` is a whole pass along `inner`.
static bool can_merge(const FusedNodeSpec *spec, int outer, int inner) {
    for (int tensor = 0; tensor <= spec->input_count; tensor++)
        if ((size_t)stride_of(spec, tensor, outer) !=
            (size_t)stride_of(spec, tensor, inner) * spec->shape.axes[inner])
            return false;
    return true;
}

// Appends the spec's axes from `first` to before `end` to the plan, as one axis or more. Returns
// the product of their lengths.
static size_t append_axes(const FusedNodeSpec *spec, int first, int end, bool may_move,
                          FusedPlan *plan, FusedStrides *strides) {
    int order[MAX_RANK], count = order_axes(spec, first, end, may_move, order);
    size_t product = 1;
    plan->lengths[plan->rank++] = 1;
    for (int i = 0; i < count; i++) {
        if (i > 0 && !can_merge(spec, order[i - 1], order[i]))
            plan->lengths[plan->rank++] = 1;
        size_t length = spec->shape.axes[order[i]];
        plan->lengths[plan->rank - 1] = size_multiply(plan->lengths[plan->rank - 1], length);
        product = size_multiply(product, length);
        for (int tensor = 0; tensor <= spec->input_count; tensor++)
            strides[tensor].along[plan->rank - 1] = stride_of(spec, tensor, order[i]);
    }
    return product;
}

// The bytes of cache lines that one step along an axis of the plan brings in, over all inputs.
static size_t bytes_of_a_step(const FusedNodeSpec *spec, const FusedStrides *strides, int axis) {
    size_t bytes = 0;
    for (int i = 0; i < spec->input_count; i++) {
        size_t step = (size_t)labs(strides[i].along[axis]) * dtype_size(spec->inputs[i].dtype);
        bytes += spec->inputs[i].buffer == NO_BUFFER ? 0 : MIN(step, CACHE_LINE_BYTES);
    }
    return bytes;
}

// Whether a reduction has very many long rows, as only broadcasting can give. Taken side by side,
// even a few of those rows would be too much work for one slice, and there is no room for the
// partial results of all of them.
static bool must_take_rows_singly(const FusedPlan *plan) {
    return plan->kept_count > 1 << 12 && plan->reduced_count > 1 << 14 &&
           size_multiply(plan->kept_count, plan->reduced_count) > (size_t)1 << 36;
}

void plan_axes(const FusedNodeSpec *spec, FusedPlan *plan, FusedStrides *strides) {
    int rank = spec->shape.rank, kept_rank = rank - spec->reduced_rank;
    memset(strides, 0, (size_t)(spec->input_count + 1) * sizeof *strides);
    plan->kept_count = append_axes(spec, 0, kept_rank, true, plan, strides);
    plan->kept_rank = plan->rank;
    plan->reduced_count = 1;
    if (spec->reduction == REDUCE_NONE)
        return;
    plan->reduced_count =
        append_axes(spec, kept_rank, rank, !finds_position(spec->reduction), plan, strides);
    plan->is_columnwise = plan->kept_count > 1 && !must_take_rows_singly(plan) &&
                          bytes_of_a_step(spec, strides, plan->kept_rank - 1) <
                              bytes_of_a_step(spec, strides, plan->rank - 1);
}
