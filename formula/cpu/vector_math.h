#pragma once

#include <math.h>

// glibc has SIMD versions of exp, log, sin and cos, but declares them only under -ffast-math.
#if defined(__x86_64__) && !defined(__clang__)
#define HAS_VECTOR_FORM(function) __attribute__((simd("notinbranch"))) double function(double);
HAS_VECTOR_FORM(exp)
HAS_VECTOR_FORM(log)
HAS_VECTOR_FORM(sin)
HAS_VECTOR_FORM(cos)
#endif
