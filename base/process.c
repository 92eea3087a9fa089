#include "base/process.h"

#include <libgen.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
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

int process_cores(void) {
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : get_nprocs();
}

double process_spin_seconds(void) {
    static _Thread_local int cores;
    cores = cores ? cores : process_cores();
    return cores >= 4 ? 1e-3 : 0;
}

void process_allow_many_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

bool process_die_with_parent(void) {
    return prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}
