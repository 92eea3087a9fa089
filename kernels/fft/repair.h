// Gives the outputs whose windows hold a NaN or an infinity the values that a direct sum would. The
// code is C++ templates for both back ends.
//
// FFT_MARK widens each such value to the windows that hold it, one axis at a time, in a time that
// does not grow with the kernel. That settles every NaN, and every infinity if all the kernel's
// values have one sign. Otherwise FFT_SPREAD multiplies each infinity by every value that it meets.
// If there are too many such products, the outputs that an infinity reaches are NaN instead.
#pragma once

#include <type_traits>

#include "kernels/fft/passes.h"

// FFT_SPREAD is priced for finite operands, so its work must stay in proportion to the transforms'.
// It may compute BASE_SPREAD_PRODUCTS, and SPREAD_PRODUCTS_PER_VALUE more for each padded value.
// All the products may fall into one slice, so MAX_SPREAD_PRODUCTS bounds them too.
constexpr double BASE_SPREAD_PRODUCTS = 1 << 16, SPREAD_PRODUCTS_PER_VALUE = 4;
constexpr double MAX_SPREAD_PRODUCTS = 1 << 24;

constexpr int64_t MIN_MARKED_RUN = 32;

// The product of one of FftConvolutionAxisLengths's lengths over the axes from `first` up to, but
// not including, `end`.
#define AXES_PRODUCT(step, length, first, end)                                                     \
    ((size_t)((first) <= 0 && 0 < (end) ? (step).axes[0].length : 1) *                             \
     (size_t)((first) <= 1 && 1 < (end) ? (step).axes[1].length : 1) *                             \
     (size_t)((first) <= 2 && 2 < (end) ? (step).axes[2].length : 1))
#define BLOCK_SIZE(step, length) AXES_PRODUCT(step, length, 0, MAX_FFT_AXES)

template <typename Real>
PORTABLE bool needs_repair(const FftStepWithBuffers<Real> &run) {
    return (run.census->classes | run.kernel_census->classes) & IS_NOT_FINITE;
}

PORTABLE bool has_one_sign(const FftValueClassesSeen *kernel) {
    return kernel->classes == IS_POSITIVE || kernel->classes == IS_NEGATIVE;
}

// Whether FFT_SPREAD has work to do, which the censuses decide.
template <typename Real>
PORTABLE bool spreads_infinities(const FftStepWithBuffers<Real> &run) {
    const FftValueClassesSeen *kernel = run.kernel_census;
    if (!(run.census->infinities | kernel->infinities) || has_one_sign(kernel))
        return false;
    double outputs = (double)(run.step.batch * BLOCK_SIZE(run.step, outputs));
    double products = (double)run.census->infinities * (double)BLOCK_SIZE(run.step, taps) +
                      (double)kernel->infinities * outputs / (double)run.step.kernel_batch;
    double values = (double)(run.step.batch * fft_block_reals(&run.step));
    return products <= MAX_SPREAD_PRODUCTS &&
           products <= BASE_SPREAD_PRODUCTS + SPREAD_PRODUCTS_PER_VALUE * values;
}

// Sets an output whose window holds input values of the given classes, unless it is finite or
// FFT_SPREAD will set it. `kernel` is the census of the output's own block of the kernel.
template <typename Real>
PORTABLE void settle_output(const FftValueClassesSeen *kernel, bool is_spread, unsigned classes,
                            Real *output) {
    bool has_nan = (classes | kernel->classes) & IS_NAN;
    if (!has_nan && (is_spread || !(classes || kernel->infinities)))
        return;
    if (has_nan || !has_one_sign(kernel) || classes == IS_INFINITE)
        *output = (Real)NAN;
    else
        *output = (classes == IS_PLUS_INFINITY) == (kernel->classes == IS_POSITIVE)
                      ? (Real)INFINITY
                      : (Real)-INFINITY;
}

// FFT_MARK sees its source as (outer, axis, inner), and cuts each line along the axis into runs of
// outputs. A run is at least as long as the kernel, so no value is read more than twice.
struct FftNonFiniteMarkingLayout {
    size_t inner, per_line, count;
    int64_t length;
};

PORTABLE FftNonFiniteMarkingLayout marked_runs_of(const FftConvolutionStep &step) {
    const FftConvolutionAxisLengths &axis = step.axes[step.marked_axis];
    int64_t length = axis.taps > MIN_MARKED_RUN ? axis.taps : MIN_MARKED_RUN;
    size_t outer = step.batch * AXES_PRODUCT(step, inputs, 0, step.marked_axis);
    size_t inner = AXES_PRODUCT(step, outputs, step.marked_axis + 1, MAX_FFT_AXES);
    size_t per_line = (size_t)((axis.outputs - 1) / length + 1);
    return {inner, per_line, outer * per_line * inner, length};
}

// The bytes that FFT_MARK writes for an axis. They lie in the input's spectrum, which is no longer
// needed, and which has room for two such arrays.
template <typename Real>
PORTABLE uint8_t *marks_of(const FftStepWithBuffers<Real> &run, int axis) {
    return (uint8_t *)run.spectrum + axis % 2 * run.step.batch * fft_block_reals(&run.step);
}

// A position within one block of an operand or of the result.
struct PositionWithinFftBlock {
    int64_t at[MAX_FFT_AXES];
};

PORTABLE PositionWithinFftBlock position_of(size_t index, int64_t height, int64_t width) {
    int64_t row = (int64_t)index / width;
    return {{row / height, row % height, (int64_t)index % width}};
}

template <typename Real>
PORTABLE const Real *value_at(const Real *values, const FftOperandLayout &layout, size_t block,
                              PositionWithinFftBlock position) {
    return values + tensor_position(&layout.batch, block) + position.at[0] * layout.strides[0] +
           position.at[1] * layout.strides[1] + position.at[2] * layout.strides[2];
}

template <typename Real>
PORTABLE Real *output_at(const FftStepWithBuffers<Real> &run, size_t block,
                         PositionWithinFftBlock position) {
    const FftConvolutionAxisLengths *axes = run.step.axes;
    return run.padded + block * fft_block_reals(&run.step) +
           (position.at[0] * axes[1].padded + position.at[1]) * axes[2].padded + position.at[2];
}

// Returns the first value of a row of the input. The rows of all blocks are counted together.
template <typename Real>
PORTABLE const Real *input_row(const FftStepWithBuffers<Real> &run, size_t row) {
    PositionWithinFftBlock found =
        position_of(row, run.step.axes[0].inputs, run.step.axes[1].inputs);
    return value_at(run.input, run.step.input, found.at[0], {{found.at[1], found.at[2], 0}});
}

// Finds the classes that are not finite in the windows of one run. The step for the last axis reads
// the input, and the step for the first axis writes the result.
template <typename Real>
PORTABLE void mark_run(const FftStepWithBuffers<Real> &run, const FftNonFiniteMarkingLayout &runs,
                       bool is_spread, size_t index) {
    const FftConvolutionStep &step = run.step;
    const int marked = step.marked_axis;
    const FftConvolutionAxisLengths axis = step.axes[marked];
    size_t inner = index % runs.inner, outer = index / runs.inner / runs.per_line;
    int64_t first = (int64_t)(index / runs.inner % runs.per_line) * runs.length;
    const Real *row = marked == LAST_FFT_AXIS ? input_row(run, outer) : nullptr;
    int64_t next = MAX(first + axis.start - axis.taps + 1, 0);
    int64_t last_seen[3] = {INT64_MIN, INT64_MIN, INT64_MIN}; // by the bits of IS_NOT_FINITE
    for (int64_t output = first; output < MIN(first + runs.length, axis.outputs); output++) {
        for (; next <= output + axis.start && next < axis.inputs; next++) {
            unsigned seen =
                row ? class_of(row[next * step.input.strides[LAST_FFT_AXIS]])
                    : marks_of(run, marked + 1)[(outer * axis.inputs + next) * runs.inner + inner];
            UNROLLED
            for (int bit = 0; bit < 3; bit++)
                last_seen[bit] = seen >> bit & 1 ? next : last_seen[bit];
        }
        unsigned classes = 0;
        UNROLLED
        for (int bit = 0; bit < 3; bit++)
            classes |= (unsigned)(last_seen[bit] > output + axis.start - axis.taps) << bit;
        size_t place = output * runs.inner + inner;
        if (marked != step.first_axis)
            marks_of(run, marked)[outer * axis.outputs * runs.inner + place] = (uint8_t)classes;
        else if (classes || run.kernel_census->classes & IS_NOT_FINITE)
            settle_output(
                run.kernel_census + 1 + tensor_position(&step.kernel_blocks, outer), is_spread,
                classes,
                output_at(run, outer,
                          position_of(place, step.axes[1].outputs, step.axes[2].outputs)));
    }
}

// Atomically replaces a value, and returns what it was.
template <typename Real>
PORTABLE Real exchange(Real *target, Real value) {
    using Bits = std::conditional_t<sizeof(Real) == 4, unsigned, unsigned long long>;
    Bits bits;
    memcpy(&bits, &value, sizeof bits);
#ifdef __CUDA_ARCH__
    bits = atomicExch((Bits *)target, bits);
#else
    bits = __atomic_exchange_n((Bits *)target, bits, __ATOMIC_RELAXED);
#endif
    memcpy(&value, &bits, sizeof bits);
    return value;
}

// Adds a term that is not finite to an output. A thread that displaces a different such value goes
// on to store NaN, so the result does not depend on the order of the threads.
template <typename Real>
PORTABLE void add_term(Real *output, Real term) {
    Real before = exchange(output, term == term ? term : (Real)NAN);
    if (class_of(before) & IS_NOT_FINITE && before != term)
        exchange(output, (Real)NAN);
}

// FFT_SPREAD's items are, for each block, the input's values and then the kernel's.
PORTABLE size_t spread_items_per_block(const FftConvolutionStep &step) {
    return BLOCK_SIZE(step, inputs) + BLOCK_SIZE(step, taps);
}

// One value of the input or of the kernel, with its position.
template <typename Real>
struct FftOperandValue {
    size_t block;
    bool is_of_kernel;
    PositionWithinFftBlock position;
    Real value;
};

template <typename Real>
PORTABLE FftOperandValue<Real> spread_item(const FftStepWithBuffers<Real> &run, size_t item) {
    const FftConvolutionStep &step = run.step;
    size_t block = item / spread_items_per_block(step), index = item % spread_items_per_block(step);
    if (index < BLOCK_SIZE(step, inputs)) {
        PositionWithinFftBlock position =
            position_of(index, step.axes[1].inputs, step.axes[2].inputs);
        return {block, false, position, *value_at(run.input, step.input, block, position)};
    }
    PositionWithinFftBlock tap =
        position_of(index - BLOCK_SIZE(step, inputs), step.axes[1].taps, step.axes[2].taps);
    return {block, true, tap, *value_at(run.kernel, step.kernel, block, tap)};
}

// Adds an infinity of the input, times each value of the kernel, to the outputs.
template <typename Real>
PORTABLE void spread_from_input(const FftStepWithBuffers<Real> &run,
                                const FftOperandValue<Real> &infinity, int lane, int lanes) {
    const FftConvolutionAxisLengths *axes = run.step.axes;
    for (size_t index = lane; index < BLOCK_SIZE(run.step, taps); index += lanes) {
        PositionWithinFftBlock tap = position_of(index, axes[1].taps, axes[2].taps), output;
        bool exists = true;
        UNROLLED
        for (int i = 0; i < MAX_FFT_AXES; i++) {
            output.at[i] = infinity.position.at[i] + tap.at[i] - axes[i].start;
            exists &= output.at[i] >= 0 && output.at[i] < axes[i].outputs;
        }
        if (exists)
            add_term(output_at(run, infinity.block, output),
                     infinity.value * *value_at(run.kernel, run.step.kernel, infinity.block, tap));
    }
}

// Adds an infinity of the kernel, times the input's value under it, to every output.
template <typename Real>
PORTABLE void spread_from_kernel(const FftStepWithBuffers<Real> &run,
                                 const FftOperandValue<Real> &infinity, int lane, int lanes) {
    const FftConvolutionAxisLengths *axes = run.step.axes;
    for (size_t index = lane; index < BLOCK_SIZE(run.step, outputs); index += lanes) {
        PositionWithinFftBlock output = position_of(index, axes[1].outputs, axes[2].outputs), input;
        bool exists = true;
        UNROLLED
        for (int i = 0; i < MAX_FFT_AXES; i++) {
            input.at[i] = output.at[i] + axes[i].start - infinity.position.at[i];
            exists &= input.at[i] >= 0 && input.at[i] < axes[i].inputs;
        }
        Real under = exists ? *value_at(run.input, run.step.input, infinity.block, input) : 0;
        add_term(output_at(run, infinity.block, output), infinity.value * under);
    }
}

// A team of `lanes` threads shares the products of one infinity.
template <typename Real>
PORTABLE void spread_infinity(const FftStepWithBuffers<Real> &run,
                              const FftOperandValue<Real> &infinity, int lane, int lanes) {
    if (infinity.is_of_kernel)
        spread_from_kernel(run, infinity, lane, lanes);
    else
        spread_from_input(run, infinity, lane, lanes);
}
