#include "daemon/front/faults.h"

#include <time.h>

#include "base/log.h"
#include "protocol/json.h"
#include "protocol/problem.h"

enum { FAULTS_KEPT = 16 };

void faults_record(json_t *faults, const Worker *worker) {
    const Error *error = &worker->error;
    log_line("replacing the worker for %s. %s %s", worker->greeting.device, error->detail,
             error->cuda.name);
    char when[32];
    struct tm parts;
    strftime(when, sizeof when, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &parts));
    json_auto_t *fault = problem_report(error, NULL);
    if (json_put(fault, "time", json_string(when)) &&
        json_put(fault, "backend", json_string(backend_names[worker->backend])))
        json_push(faults, json_incref(fault));
    if (json_array_size(faults) > FAULTS_KEPT)
        json_array_remove(faults, 0);
}
