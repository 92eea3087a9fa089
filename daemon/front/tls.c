#include "daemon/front/tls.h"

#include <gnutls/gnutls.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/front/settings_file.h"

static gnutls_datum_t datum_of(char *text) {
    return (gnutls_datum_t){(unsigned char *)text, (unsigned)strlen(text)};
}

bool tls_read(Tls *tls, const Options *options, Error *error) {
    *tls = (Tls){0};
    if (!options->tls_cert || !options->tls_key)
        return options->tls_cert == options->tls_key ||
               fail(error, ERROR_MISSING_FIELD, "--tls-cert and --tls-key need each other");
    if (!(tls->certificate = settings_file_read(options->tls_cert, error)) ||
        !(tls->key = settings_file_read(options->tls_key, error)))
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
                options->tls_cert, options->tls_key, gnutls_strerror(result));
}

void tls_release(Tls *tls) {
    free(tls->certificate);
    free(tls->key);
}
