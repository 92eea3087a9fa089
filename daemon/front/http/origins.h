// Keeps web pages from using the daemon through their visitors' browsers.
#pragma once

#include "daemon/front/settings/options.h"

// Whether the origin is one of --allow-origin, and so gets CORS.
bool origin_is_listed(const Options *options, Text origin);

// A browser names the page in `Origin`, which must be the daemon's own or a listed one.
bool check_origin(const Options *options, Text origin, Text host, Error *error);

// A page whose own name has been pointed at loopback would pass for the daemon's, but for this.
bool check_host(const Options *options, Text host, Error *error);
