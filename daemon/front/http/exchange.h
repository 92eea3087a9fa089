// One HTTP request and its response: the access checks, the upload of the body, the call of the
// route, and the choice of response.
#pragma once

#include "daemon/front/http/listener.h"

extern const HttpRequestCallbacks exchange_callbacks;
