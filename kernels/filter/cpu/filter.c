#include "kernels/filter/cpu/in_real.h"
#include "kernels/filter/slices.h"

bool filter_on_cpu(const Work *work, Error *error) {
    for (int index = 0; index < ((const Pipeline *)work->plan)->count; index++) {
        Stencil stencil;
        if (!stencil_for(work, BACKEND_CPU, index, &stencil))
            continue;
        // Here a mean's terms are added one after the other, and floats would drift.
        bool in_double = stencil.pass.in_double || stencil.pass.kind == PASS_MEAN;
        if (!(in_double ? run_in_double : run_in_float)(&stencil))
            return fail_no_memory(error);
    }
    return true;
}
