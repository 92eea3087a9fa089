#include "jobs/montecarlo/learn/tail_fit.h"

#include "jobs/montecarlo/learn/pilot.h"

enum { MIN_FITTED_SAMPLES = 8 };

ExponentialTailFit fit_tail(double *closenesses, size_t count, double share) {
    size_t closest = (size_t)(share * (double)count);
    if (closest < MIN_FITTED_SAMPLES || closest >= count)
        return (ExponentialTailFit){NAN, NAN, NAN};
    double level = select_largest(closenesses, count, closest), excess = 0;
    for (size_t i = 0; i < count; i++)
        excess += larger(closenesses[i] - level, 0);
    double width = excess / (double)closest;
    return (ExponentialTailFit){level, width, larger(-level, 0) / width - log(share)};
}
