// kiln check
#include "base/cleanup.h"
#include "base/size.h"
#include "clients/cli/arguments.h"
#include "clients/cli/complain.h"
#include "clients/cli/inputs.h"
#include "clients/cli/trials.h"
#include "protocol/json/json.h"

typedef struct {
    Cli *cli;
    json_t *results;
    size_t failures;
} Checker;

static bool record(Checker *checker, const char *backend, const Trial *trial, const char *fault) {
    checker->failures += fault != NULL;
    if (!argument(checker->cli, "json")) {
        printf("%-7s%-5s %s %s%s", fault ? "FAILED" : "ok", backend, trial->kind, trial->name,
               fault ? ": " : "");
        print_plain(stdout, text_of(fault ? fault : ""));
        putchar('\n');
    }
    return json_push(checker->results,
                     json_pack("{ss ss ss sb ss*}", "backend", backend, "kind", trial->kind, "name",
                               trial->name, "passed", !fault, "detail", fault)) ||
           refuse_for_memory(checker->cli);
}

// False if there is no point in going on.
static bool run_trial(Checker *checker, const char *backend, const Trial *trial) {
    Cli *cli = checker->cli;
    CLEANUP(release_job) kiln_job *job = kiln_job_new(cli->client, trial->kind);
    kiln_set_text(job, "backend", backend);
    for (size_t i = 0; i < LENGTH(trial->fields) && trial->fields[i][0]; i++)
        kiln_set_text(job, trial->fields[i][0], trial->fields[i][1]);
    Error wrong = {0};
    if (trial->run(trial, job, &wrong))
        return record(checker, backend, trial, NULL);
    const kiln_error *error = kiln_last_error(cli->client);
    if (!wrong.code && (!error->status || error->retryable))
        return report_error(cli, error);
    return record(checker, backend, trial, wrong.code ? wrong.detail : error->detail);
}

static bool run_trials(Checker *checker, const char *backend) {
    for (const Trial *trial = trials; trial->name; trial++)
        if (!run_trial(checker, backend, trial))
            return false;
    return true;
}

// A first job waits until the daemon has chosen its back end, which the status then shows.
static json_t *settled_status(Cli *cli) {
    kiln_array one = kiln_vector(KILN_FLOAT32, 1, &(float){1}),
               product = kiln_tensor(KILN_FLOAT32, 0, NULL, &(float){0});
    bool is_there =
        kiln_matmul(cli->client, &one, &one, &product) || kiln_last_error(cli->client)->status;
    const char *text = is_there ? kiln_status(cli->client) : NULL;
    json_t *status = succeeded(cli, text != NULL) ? json_loads(text, 0, NULL) : NULL;
    if (text && !status)
        refuse_for_memory(cli);
    return status;
}

static bool run_check(Cli *cli) {
    json_auto_t *status = settled_status(cli), *results = json_array();
    Checker checker = {cli, results};
    bool has_gpu = !strcmp(json_string_at(status, "backend"), "cuda");
    if (!status || !run_trials(&checker, "cpu") || (has_gpu && !run_trials(&checker, "cuda")))
        return false;
    json_auto_t *all = json_pack("{sb sO* sO}", "passed", !checker.failures, "no_gpu",
                                 json_object_get(status, "no_gpu"), "checks", results);
    AUTO_FREE char *text = all ? json_text(all) : NULL;
    if (!text)
        return refuse_for_memory(cli);
    if (argument(cli, "json"))
        fputs(text, stdout);
    else
        printf("%zu of %zu are right.\n", json_array_size(results) - checker.failures,
               json_array_size(results));
    fflush(stdout);
    if (!has_gpu)
        remark("No GPU was checked. %s", json_string_at(status, "no_gpu"));
    cli->status = checker.failures ? STATUS_FAILED : cli->status;
    return !checker.failures;
}

const Command check_command = {
    "check",
    "",
    "Compare every kind of job with known answers, on the GPU and the CPU",
    "A server that runs on the CPU passes, with a remark that says why it has no GPU.",
    .run = run_check,
};
