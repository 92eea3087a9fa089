// The functions of scipy.ndimage and scipy.signal that array formulas can call.
//
// They take SciPy's arguments and give its shapes and types. Their values differ from SciPy's as
// those of /v1/filter do: an integer result is rounded to the nearest and clamped, once, and a NaN
// reaches exactly the outputs whose window holds it.
#pragma once

#include "jobs/compute/python/value.h"

extern const PyBuiltinFunctionEntry ndimage_functions[], signal_functions[];
