// The routes under /v1/arrays.
#pragma once

#include "daemon/front/pages.h"
#include "daemon/front/request.h"

Errand put_array, get_array;
Page list_arrays, delete_array;
