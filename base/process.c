#include "base/process.h"

#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/size.h"
#include "config.h"

bool process_find(const char *program, char path[PATH_MAX]) {
    static const char *const places[] = {".", KILN_LIBEXEC_FROM_BIN};
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        return false;
    const char *folder = dirname(self);
    for (size_t i = 0; i < LENGTH(places); i++)
        if (snprintf(path, PATH_MAX, "%s/%s/%s", folder, places[i], program) < PATH_MAX &&
            access(path, X_OK) == 0)
            return true;
    return false;
}

bool process_die_with_parent(void) {
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}
