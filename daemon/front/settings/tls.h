// The certificate and the key of --tls-cert and --tls-key.
#pragma once

#include "daemon/front/settings/options.h"

typedef struct {
    char *certificate, *key; // in PEM; both NULL without TLS
} TlsCredentials;

// Checks that they belong together, since libmicrohttpd would not say what is wrong.
bool tls_read(TlsCredentials *tls, const Options *options, Error *error);
void tls_release(TlsCredentials *tls);
