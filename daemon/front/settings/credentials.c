#include "daemon/front/settings/credentials.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/front/settings/settings_file.h"

// systemd never updates the credentials of a running service. So the unit's reload command puts
// newer copies in a separate directory, which is searched first.
static const char *const folder_variables[] = {"KILN_RELOADED_CREDENTIALS",
                                               "CREDENTIALS_DIRECTORY"};

// True unless the credential is missing. systemd needs a fallback for a missing file, and the unit
// gives the word "absent". An unreadable credential counts as present, so that reading it fails and
// the daemon does not start without its tokens or TLS.
static bool is_present(const char *path) {
    if (access(path, F_OK) < 0)
        return errno != ENOENT;
    AUTO_FREE char *text = settings_file_read(path, &(Error){0});
    return !text || !text_is(text_of(text), "absent");
}

CredentialPath credential_path(const char *given, const char *name) {
    CredentialPath path;
    for (size_t i = 0; !given && i < LENGTH(folder_variables); i++) {
        const char *folder = getenv(folder_variables[i]);
        snprintf(path.text, sizeof path.text, "%s/kiln_%s", folder ? folder : "", name);
        if (folder && is_present(path.text))
            return path;
    }
    COPY_STRING(path.text, given ? given : "");
    return path;
}
