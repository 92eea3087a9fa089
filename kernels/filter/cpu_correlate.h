#pragma once

#include "kernels/filter/pass.h"

// False if memory is short.
bool correlate_by_rows(const Stencil *stencil);
