// Entry points of the CPU's filter code, which is written once for a type Real in the headers that
// run.h includes. in_float.c and in_double.c each define Real and compile those headers. Both
// functions return false if memory runs out.
#pragma once

#include "kernels/filter/pass.h"

bool run_in_float(const FilterPassWithBuffers *stencil);
bool run_in_double(const FilterPassWithBuffers *stencil);
