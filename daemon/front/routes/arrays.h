// The routes under /v1/arrays, which store, fetch, list and delete a caller's kept arrays.
#pragma once

#include "daemon/front/routes/handler.h"
#include "daemon/front/service/array_transfer.h"

ArrayHandler put_array, get_array;
JsonHandler list_arrays, delete_array;
