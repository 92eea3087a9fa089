#include "jobs/compute/compile.h"

bool compute_compile(JobPlan *plan, ComputeFormula *formula, Error *error) {
    (void)plan, (void)formula;
    error_set(error, ERROR_FORMULA, "This build has no compiler for array formulas.");
    error_add(error, FIGURE_LINE, 1);
    error_add(error, FIGURE_COLUMN, 1);
    return error_blame(error, "formula");
}
