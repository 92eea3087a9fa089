// The command `kiln check`, which runs jobs with known answers on each back end.
#include "base/cleanup.h"
#include "base/size.h"
#include "clients/cli/arguments.h"
#include "clients/cli/check_cases.h"
#include "clients/cli/inputs.h"
#include "clients/cli/messages.h"
#include "protocol/json/json.h"

// The results that `kiln check` has collected so far.
typedef struct {
    CliState *cli;
    json_t *results;
    size_t failures;
} CliCheckCommandResults;

static bool record(CliCheckCommandResults *checker, const char *backend,
                   const CliCheckTestCase *check, const char *fault) {
    checker->failures += fault != NULL;
    if (!argument(checker->cli, "json")) {
        printf("%-7s%-5s %s %s%s", fault ? "FAILED" : "ok", backend, check->kind, check->name,
               fault ? ": " : "");
        print_sanitized(stdout, text_of(fault ? fault : ""));
        putchar('\n');
    }
    return json_push(checker->results,
                     json_pack("{ss ss ss sb ss*}", "backend", backend, "kind", check->kind, "name",
                               check->name, "passed", !fault, "detail", fault)) ||
           report_out_of_memory(checker->cli);
}

// Runs one test case of `kiln check` and records its result. Returns false if the remaining cases
// cannot run either, as when the server is unreachable.
static bool run_case(CliCheckCommandResults *checker, const char *backend,
                     const CliCheckTestCase *check) {
    CliState *cli = checker->cli;
    CLEANUP(release_job) kiln_job *job = kiln_job_new(cli->client, check->kind);
    kiln_set_text(job, "backend", backend);
    for (size_t i = 0; i < LENGTH(check->fields) && check->fields[i][0]; i++)
        kiln_set_text(job, check->fields[i][0], check->fields[i][1]);
    Error wrong = {0};
    if (check->run(check, job, &wrong))
        return record(checker, backend, check, NULL);
    const kiln_error *error = kiln_last_error(cli->client);
    if (!wrong.code && (!error->status || error->retryable))
        return report_error(cli, error);
    return record(checker, backend, check, wrong.code ? wrong.detail : error->detail);
}

static bool run_cases(CliCheckCommandResults *checker, const char *backend) {
    for (const CliCheckTestCase *check = check_cases; check->name; check++)
        if (!run_case(checker, backend, check))
            return false;
    return true;
}

// Returns the server's status once the daemon has chosen its back end. A tiny job is run first,
// because jobs wait for that choice.
static json_t *settled_status(CliState *cli) {
    kiln_array one = kiln_vector(KILN_FLOAT32, 1, &(float){1}),
               product = kiln_tensor(KILN_FLOAT32, 0, NULL, &(float){0});
    bool is_there =
        kiln_matmul(cli->client, &one, &one, &product) || kiln_last_error(cli->client)->status;
    const char *text = is_there ? kiln_status(cli->client) : NULL;
    json_t *status = succeeded(cli, text != NULL) ? json_loads(text, 0, NULL) : NULL;
    if (text && !status)
        report_out_of_memory(cli);
    return status;
}

static bool run_check(CliState *cli) {
    json_auto_t *status = settled_status(cli), *results = json_array();
    CliCheckCommandResults checker = {cli, results};
    bool has_gpu = !strcmp(json_string_at(status, "backend"), "cuda");
    if (!status || !run_cases(&checker, "cpu") || (has_gpu && !run_cases(&checker, "cuda")))
        return false;
    json_auto_t *all = json_pack("{sb sO* sO}", "passed", !checker.failures, "no_gpu",
                                 json_object_get(status, "no_gpu"), "checks", results);
    AUTO_FREE char *text = all ? json_text(all) : NULL;
    if (!text)
        return report_out_of_memory(cli);
    if (argument(cli, "json"))
        fputs(text, stdout);
    else
        printf("%zu of %zu are right.\n", json_array_size(results) - checker.failures,
               json_array_size(results));
    fflush(stdout);
    if (!has_gpu)
        print_notice("No GPU was checked. %s", json_string_at(status, "no_gpu"));
    cli->status = checker.failures ? STATUS_FAILED : cli->status;
    return !checker.failures;
}

const CliSubcommand check_command = {
    "check",
    "",
    "Compare every kind of job with known answers, on the GPU and the CPU",
    "A server that runs on the CPU passes, with a remark that says why it has no GPU.",
    .run = run_check,
};
