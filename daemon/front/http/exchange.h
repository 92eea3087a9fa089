// One HTTP request and its response: who may call, the upload, and what is sent back. These are
// libmicrohttpd's two callbacks, and their `listener` is a Listener.
#pragma once

#include <microhttpd.h>

enum MHD_Result exchange_advance(void *listener, struct MHD_Connection *mhd, const char *path,
                                 const char *method, const char *version, const char *data,
                                 size_t *size, void **state);
void exchange_end(void *listener, struct MHD_Connection *mhd, void **state,
                  enum MHD_RequestTerminationCode reason);
