#include "kernels/montecarlo/samplers/sobol.h"

#include <boost/random/sobol.hpp>
#include <new>
#include <vector>

// Boost numbers the Sobol points in Gray code, so point 2^(bit + 1) - 1 is that bit's direction
// number. Its engine leaves out point 0.
static std::vector<SobolLookupTable> build_table() {
    std::vector<SobolLookupTable> table(SOBOL_DIMENSIONS);
    boost::random::sobol_engine<uint64_t, 64> engine(SOBOL_DIMENSIONS);
    for (unsigned bit = 0; bit < 32; bit++) {
        engine.seed((uint64_t{2} << bit) - 2);
        for (SobolLookupTable &dimension : table) {
            uint32_t direction = reverse_bits(static_cast<uint32_t>(engine() >> 32));
            uint32_t *sums = dimension.by_byte[bit / 8], first = 1U << bit % 8;
            for (uint32_t rest = 0; rest < first; rest++)
                sums[first + rest] = sums[rest] ^ direction;
        }
    }
    return table;
}

const SobolLookupTable *sobol_table(void) {
    try {
        static const std::vector<SobolLookupTable> table = build_table();
        return table.data();
    } catch (const std::bad_alloc &) {
        return nullptr;
    }
}
