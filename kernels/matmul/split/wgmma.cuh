// Wrappers for the sm_90a instructions that hopper.cu uses, as NVIDIA's PTX manual describes them.
#pragma once

#include <stdint.h>

#define DEVICE __device__ __forceinline__

DEVICE unsigned shared_address(const void *pointer) {
    return (unsigned)__cvta_generic_to_shared(pointer);
}

// A PTX mbarrier. A phase completes when all the expected threads have arrived, and all the bytes
// that they announced have been copied.
struct AsyncCopyBarrier {
    uint64_t state;

    DEVICE void init(int arrivals) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                     "r"(arrivals)
                     : "memory");
        asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
    }

    DEVICE void arrive_and_expect(int bytes) {
        asm volatile(
            "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
            "r"(bytes)
            : "memory");
    }

    // Arrives at the corresponding barrier in thread block `block` of the cluster.
    DEVICE void arrive_in(unsigned block) {
        asm volatile("{ .reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
                     "mbarrier.arrive.shared::cluster.b64 _, [twin]; }" ::"r"(shared_address(this)),
                     "r"(block)
                     : "memory");
    }

    DEVICE void wait(unsigned parity) {
        for (unsigned has_ended = 0; !has_ended;)
            asm volatile(
                "{ .reg .pred ended; mbarrier.try_wait.parity.shared::cta.b64 ended, [%1], %2;"
                "selp.b32 %0, 1, 0, ended; }"
                : "=r"(has_ended)
                : "r"(shared_address(this)), "r"(parity)
                : "memory");
    }
};

// Multicasts from global memory to the same shared-memory address in several blocks of the cluster.
// `blocks` has one bit for each block.
DEVICE void multicast_to_blocks(void *to, const void *from, int bytes, AsyncCopyBarrier *arrived,
                                uint16_t blocks) {
    asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::"
                 "cluster [%0], [%1], %2, [%3], %4;" ::"r"(shared_address(to)),
                 "l"(from), "r"(bytes), "r"(shared_address(arrived)), "h"(blocks)
                 : "memory");
}

DEVICE void copy_to_own_block(void *to, const void *from, int bytes, AsyncCopyBarrier *arrived) {
    asm volatile(
        "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::
            "r"(shared_address(to)),
        "l"(from), "r"(bytes), "r"(shared_address(arrived))
        : "memory");
}

DEVICE void sync_cluster() {
    asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Returns the wgmma matrix descriptor for 128-byte lines with the 128-byte swizzle, in groups of
// eight lines that lie 1024 bytes apart.
DEVICE uint64_t matrix_descriptor(const void *lines) {
    return (shared_address(lines) & 0x3FFFF) >> 4 | 1ULL << 16 | (1024ULL >> 4) << 32 | 1ULL << 62;
}

// One thread's share of a warpgroup's 64 by 128 wgmma accumulator.
struct WgmmaAccumulator {
    static constexpr int COUNT = 64;
    float at[COUNT];

    DEVICE static int row_of(int i) {
        return threadIdx.x % 128 / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 % 2 * 8;
    }

    DEVICE static int column_of(int i) {
        return i / 4 * 8 + threadIdx.x % 4 * 2 + i % 2;
    }

#define FOUR(i) "+f"(at[i]), "+f"(at[i + 1]), "+f"(at[i + 2]), "+f"(at[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)

    // Starts an asynchronous wgmma product over 16 values of the inner axis. With `adds` the
    // product is added to the accumulator; otherwise the product replaces it.
    DEVICE void multiply(uint64_t a, uint64_t b, bool adds) {
        asm volatile(
            "{ .reg .pred adds; setp.ne.b32 adds, %66, 0;"
            "wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16 {"
            "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15,"
            "%16, %17, %18, %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31,"
            "%32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47,"
            "%48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
            "}, %64, %65, adds, 1, 1, 0, 0; }"
            : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)
            : "l"(a), "l"(b), "r"((int)adds));
    }

    // Keeps the compiler from moving any use of the accumulator across this point.
    DEVICE void fence() {
        asm volatile("" : SIXTEEN(0), SIXTEEN(16), SIXTEEN(32), SIXTEEN(48)::"memory");
    }
};

DEVICE void wgmma_fence() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void wgmma_commit() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int STILL_RUNNING>
DEVICE void wgmma_wait() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(STILL_RUNNING) : "memory");
}
