// Orders and merges the axes of a fused node, so that the back ends see few axes whatever the view.
#pragma once

#include "kernels/fused/plan.h"
#include "kernels/fused/spec.h"

// Sets the plan's axes, and the strides of the spec's inputs and then of its target. No axis of the
// spec may be empty.
void plan_axes(const FusedNodeSpec *spec, FusedPlan *plan, FusedStrides *strides);
