// Secrets that systemd hands over, for a daemon that may not read their files itself.
#pragma once

#include <limits.h>

typedef struct {
    char text[PATH_MAX]; // empty if there is none
} CredentialPath;

// `given` is the option's value, and wins. `name` is the option's, and a file's in
// /etc/kiln/credentials.
CredentialPath credential_path(const char *given, const char *name);
