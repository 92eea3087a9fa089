#include "kernels/fft/sizes.h"

#include "base/size.h"

// The primes for which cuFFT and pocketfft both have fast code. Each such factor of a length makes
// a transform slower, for each value, by about the ratio beside it.
static const struct {
    size_t prime;
    double slowdown;
} factors[] = {{3, 1.015}, {5, 1.025}, {7, 1.04}, {11, 1.04}};

// A padded length, with the estimated time of its transform.
typedef struct {
    size_t length;
    double time;
} PaddedSizeCandidate;

// Returns the best multiple of `base` by powers of 2 and of the primes from index `first` on.
static PaddedSizeCandidate best_multiple(size_t least, size_t base, double slowdown, size_t first,
                                         size_t *tried) {
    ++*tried;
    size_t length = base;
    while (length < least)
        length *= 2;
    PaddedSizeCandidate best = {length, (double)length * slowdown};
    for (size_t i = first; base < least && i < LENGTH(factors); i++) {
        PaddedSizeCandidate other =
            best_multiple(least, base * factors[i].prime, slowdown * factors[i].slowdown, i, tried);
        best = other.time < best.time ? other : best;
    }
    return best;
}

size_t fft_padded_size(size_t least, bool is_last_axis, size_t *tried) {
    if (least > SIZE_MAX / 64)
        return least; // no memory could hold the array, so the job will be refused
    // A real transform of even length is a complex one of half that length. With a multiple of 4,
    // every row of the result is also aligned for vector loads.
    return best_multiple(least, is_last_axis ? 4 : 2, 1, 0, tried).length;
}
