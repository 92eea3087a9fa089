#include "daemon/front/settings/credentials.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/size.h"
#include "base/text.h"

// systemd fixes a service's credentials when it starts. So the unit's reload leaves newer copies in
// a folder of their own.
static const char *const folder_variables[] = {"KILN_RELOADED_CREDENTIALS",
                                               "CREDENTIALS_DIRECTORY"};

// One that is there and cannot be read is an error for its reader, and no reason to go without.
Path credential_path(const char *given, const char *name) {
    Path path;
    for (size_t i = 0; !given && i < LENGTH(folder_variables); i++) {
        const char *folder = getenv(folder_variables[i]);
        snprintf(path.text, sizeof path.text, "%s/kiln_%s", folder ? folder : "", name);
        if (folder && (access(path.text, F_OK) == 0 || errno != ENOENT))
            return path;
    }
    COPY_STRING(path.text, given ? given : "");
    return path;
}
