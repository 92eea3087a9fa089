#include "daemon/front/settings/tls.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/front/settings/credentials.h"
#include "daemon/front/settings/settings_file.h"

static gnutls_datum_t datum_of(char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

bool tls_read(TlsCredentials *tls, const DaemonOptions *options, Error *error) {
    *tls = (TlsCredentials){0};
    CredentialPath certificate_file = credential_path(options->tls_cert, "tls-cert"),
                   key_file = credential_path(options->tls_key, "tls-key");
    if (!*certificate_file.text || !*key_file.text)
        return *certificate_file.text == *key_file.text ||
               fail(error, ERROR_MISSING_FIELD, "--tls-cert and --tls-key need each other");
    if (!(tls->certificate = settings_file_read(certificate_file.text, error)) ||
        !(tls->key = settings_file_read(key_file.text, error)))
        return false;
    gnutls_certificate_credentials_t trial;
    gnutls_datum_t certificate = datum_of(tls->certificate), key = datum_of(tls->key);
    if (gnutls_certificate_allocate_credentials(&trial) < 0)
        return fail_no_memory(error);
    int result =
        gnutls_certificate_set_x509_key_mem(trial, &certificate, &key, GNUTLS_X509_FMT_PEM);
    gnutls_certificate_free_credentials(trial);
    return result >= 0 ||
           fail(error, ERROR_INVALID_FIELD,
                "%s and %s must be a certificate and its unencrypted key, in PEM. %s",
                certificate_file.text, key_file.text, gnutls_strerror(result));
}

void tls_release(TlsCredentials *tls) {
    free(tls->certificate);
    free(tls->key);
}
