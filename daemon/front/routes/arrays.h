// The routes under /v1/arrays.
#pragma once

#include "daemon/front/jobs/request.h"
#include "daemon/front/routes/status.h"

Errand put_array, get_array;
JsonHandler list_arrays, delete_array;
