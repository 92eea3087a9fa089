// The CPU's passes are written once, for a type Real, in the headers that run.h includes. Each of
// these two functions has a file that defines Real and compiles them. False if memory is short.
#pragma once

#include "kernels/filter/pass.h"

bool run_in_float(const Stencil *stencil);
bool run_in_double(const Stencil *stencil);
