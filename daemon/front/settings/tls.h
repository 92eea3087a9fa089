// Loads the TLS certificate and key that --tls-cert and --tls-key name.
#pragma once

#include "daemon/front/settings/options.h"

typedef struct {
    // The TLS certificate and key as PEM text; both are NULL if TLS is off.
    char *certificate, *key;
} TlsCredentials;

// Reads the certificate and the key, and checks that they match, because libmicrohttpd would fail
// without saying why.
bool tls_read(TlsCredentials *tls, const DaemonOptions *options, Error *error);
void tls_release(TlsCredentials *tls);
