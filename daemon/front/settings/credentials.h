// Finds the tokens, the TLS certificate and the TLS key among systemd's credentials, which let the
// daemon use files that its own user may not read.
#pragma once

#include <limits.h>

typedef struct {
    char text[PATH_MAX]; // the credential file's path; empty if there is no such file
} CredentialPath;

// Returns `given`, the option's value, if that is not NULL. Otherwise returns the path of the
// systemd credential for the option `name`, which comes from the file of that name in
// /etc/kiln/credentials.
CredentialPath credential_path(const char *given, const char *name);
