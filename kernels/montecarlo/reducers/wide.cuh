// The reducers on the GPU for a formula with many outputs. NVRTC compiles this header after
// reducers.cuh.
#pragma once

// The sums of many outputs. If every thread kept sums for all of them, those would lie in local
// memory, and be read and written for each sample. So a warp transposes its 32 samples through
// shared memory, a tile of outputs at a time. Each thread then adds up one of the tile's outputs,
// over half of the samples.
template <int COUNT>
struct TransposedMomentSums {
    static constexpr int WARP = 32, TILE = 16, TILES = (COUNT + TILE - 1) / TILE;
    // The extra column keeps the threads that read a tile on different banks.
    using Tile = double[TILE][WARP + 1];

    ThreadMomentSums sums[TILES];
    uint32_t samples = 0;

    static __device__ __forceinline__ Tile *tiles() {
        __shared__ Tile of_each_warp[BLOCK_THREADS / WARP];
        return of_each_warp;
    }

    // Adds the samples of the warp's first `lanes` threads. All of the warp's threads must call
    // this. `value_of` gives an output of the calling thread's sample.
    template <typename ValueOf>
    __device__ __forceinline__ void add(int lanes, ValueOf value_of) {
        Tile &tile = tiles()[threadIdx.x / WARP];
        int lane = threadIdx.x % WARP, first = lane / TILE * TILE;
        int count = min(max(lanes - first, 0), TILE);
#pragma unroll 1
        for (int index = 0; index < TILES; index++) {
            ThreadMomentSums own = sums[index];
            double values[TILE];
            UNROLLED
            for (int row = 0; row < TILE; row++)
                values[row] = value_of(min(index * TILE + row, COUNT - 1));
            UNROLLED
            for (int row = 0; row < TILE; row++)
                tile[row][lane] = values[row];
            __syncwarp();
#pragma unroll 4
            for (int i = 0; i < count; i++)
                own.add(tile[lane % TILE][first + i], samples + i == 0);
            __syncwarp();
            sums[index] = own;
        }
        samples += count;
    }

    // Merges the sums of all of the block's threads in a fixed tree, and calls `write` with each
    // output's index and Moments.
    template <typename Write>
    __device__ __forceinline__ void merge(Write write) const {
        Moments *level = (Moments *)tiles();
#pragma unroll 1
        for (int index = 0; index < TILES; index++) {
            Moments own = sums[index].moments(samples);
            __syncthreads();
            level[threadIdx.x] = own;
#pragma unroll 1
            for (int width = BLOCK_THREADS / 2; width >= TILE; width /= 2) {
                __syncthreads();
                if (threadIdx.x < width)
                    level[threadIdx.x] = own = merge_moments(own, level[threadIdx.x + width]);
            }
            if (threadIdx.x < TILE && index * TILE + threadIdx.x < COUNT)
                write(index * TILE + threadIdx.x, own);
        }
    }
};

// How many of a block's samples fell into each bin of the formula's histograms, or set each of its
// flags. All of the block's threads must call `clear` and `merge`.
template <int COUNT>
struct BlockBinCounts {
    static __device__ __forceinline__ uint32_t *counts() {
        __shared__ uint32_t of_each_bin[COUNT + 1];
        return of_each_bin;
    }

    static __device__ __forceinline__ void clear() {
        for (int bin = threadIdx.x; bin < COUNT; bin += BLOCK_THREADS)
            counts()[bin] = 0;
        __syncthreads();
    }

    static __device__ __forceinline__ void add(double bin) {
        if (bin >= 0)
            atomicAdd(&counts()[(int)bin], 1);
    }

    // Calls `write` with each bin's index and Moments.
    template <typename Write>
    static __device__ __forceinline__ void merge(uint32_t samples, Write write) {
        __syncthreads();
        for (int bin = threadIdx.x; bin < COUNT; bin += BLOCK_THREADS)
            write(bin, moments_of_count(counts()[bin], samples));
    }
};
