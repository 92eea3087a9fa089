#include "daemon/front/settings/credentials.h"

#include <errno.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "daemon/front/settings/settings_file.h"

// systemd fixes a service's credentials when it starts. So the unit's reload leaves newer copies in
// a folder of their own.
static const char *const folder_variables[] = {"KILN_RELOADED_CREDENTIALS",
                                               "CREDENTIALS_DIRECTORY"};

// systemd needs something to hand over for a missing file, and the unit gives it this word. One
// that is there and cannot be read is an error for its reader, and no reason to go without.
static bool is_there(const char *path) {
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
        if (folder && is_there(path.text))
            return path;
    }
    COPY_STRING(path.text, given ? given : "");
    return path;
}
