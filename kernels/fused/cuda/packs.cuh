// The arguments of a generated fused kernel, and how it finds and loads packs (layout.h).
//
// The generated source defines these before it includes this file: the types Index and Offset, and
// the constants RANK, KEPT_RANK, TENSORS, NUMBERS, WIDTH, UNROLL, PACK_AXIS, PACKS_CROSS_ROWS and
// BAND_ROWS.
#pragma once

#include "kernels/fused/cuda/grid.h"
#include "kernels/fused/values.h"

// arguments.c writes the same fields in the same order.
struct FusedKernelDeviceArguments {
    FusedKernelWorkPartition grid;
    uint64_t addresses[TENSORS + 1]; // of the inputs, the target and the partial results
    int64_t strides[TENSORS][RANK];
    AxisDivisor divisors[RANK];
    uint64_t numbers[NUMBERS + 1]; // the bits of each FUSED_NUMBER, and a spare word
};

#define ADDRESS(Type, tensor) ((Type *)arguments.addresses[tensor])
#define STRIDE(tensor, axis) ((Offset)arguments.strides[tensor][axis])

template <class T>
PORTABLE T from_bits(uint64_t bits) {
    return (T)bits;
}
template <>
__device__ __forceinline__ float from_bits<float>(uint64_t bits) {
    return float_from_bits((uint32_t)bits);
}
template <>
__device__ __forceinline__ double from_bits<double>(uint64_t bits) {
    return double_from_bits(bits);
}

// A position's index along each axis.
struct FusedElementCoordinates {
    Offset along[RANK];
};

PORTABLE uint32_t multiply_high(uint32_t a, uint32_t b) {
    return __umulhi(a, b);
}

PORTABLE uint64_t multiply_high(uint64_t a, uint64_t b) {
    return __umul64hi(a, b);
}

// Converts a row-major index over the axes from FIRST to before END into an index along each.
template <int FIRST, int END>
PORTABLE void unravel(const FusedKernelDeviceArguments &arguments, Index index,
                      FusedElementCoordinates &position) {
    UNROLLED
    for (int axis = END - 1; axis > FIRST; axis--) {
        const AxisDivisor &divisor = arguments.divisors[axis];
        Index outer =
            (index + multiply_high(index, (Index)divisor.multiplier)) >> (int)divisor.shift;
        position.along[axis] = (Offset)(index - outer * (Index)divisor.length);
        index = outer;
    }
    if constexpr (FIRST < END)
        position.along[FIRST] = (Offset)index;
}

// The position of item number `item` of the pack that begins at the given row-major indices.
PORTABLE FusedElementCoordinates locate(const FusedKernelDeviceArguments &arguments, Index kept,
                                        Index reduced, int item) {
    Index ahead = PACKS_CROSS_ROWS ? item : 0;
    FusedElementCoordinates position;
    unravel<0, KEPT_RANK>(arguments, kept + (PACK_AXIS < KEPT_RANK ? ahead : 0), position);
    unravel<KEPT_RANK, RANK>(arguments, reduced + (PACK_AXIS < KEPT_RANK ? 0 : ahead), position);
    position.along[PACK_AXIS] += PACKS_CROSS_ROWS ? 0 : item;
    return position;
}

// A type that the GPU moves with one instruction.
template <int BYTES>
struct MachineWord;
template <>
struct MachineWord<1> {
    typedef uint8_t Type;
};
template <>
struct MachineWord<2> {
    typedef uint16_t Type;
};
template <>
struct MachineWord<4> {
    typedef uint32_t Type;
};
template <>
struct MachineWord<8> {
    typedef uint64_t Type;
};
template <>
struct MachineWord<16> {
    typedef uint4 Type;
};

template <class T, int N>
union VectorOfItems {
    typename MachineWord<N * sizeof(T)>::Type word;
    T items[N];
};

// The address of a vector load or store must be aligned to the size of all N items.
template <class T, int N>
PORTABLE void load_vector(const T *address, T (&items)[N]) {
    VectorOfItems<T, N> vector;
    vector.word = *(const decltype(vector.word) *)address;
    UNROLLED
    for (int item = 0; item < N; item++)
        items[item] = vector.items[item];
}

template <class T, int N>
PORTABLE void store_vector(T *address, const T (&items)[N]) {
    VectorOfItems<T, N> vector;
    UNROLLED
    for (int item = 0; item < N; item++)
        vector.items[item] = items[item];
    *(decltype(vector.word) *)address = vector.word;
}
