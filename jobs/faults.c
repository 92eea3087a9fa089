// POST /v1/faults: a job that makes its worker fail on purpose, to test recovery.
#include "jobs/kind.h"
#include "kernels/faults/node.h"

static const char *const drills[] = {"illegal_address", "out_of_memory", "crash", "hang", NULL};

static const RequestFieldSpec fields[] = {
    {"kind", "the fault to cause", FIELD_CHOICE, .required = true, .choices = drills},
    {0},
};

static bool plan_drill(JobPlan *plan, RequestFieldValues *given, Error *error) {
    (void)error;
    faults_add_node(&plan->graph, (InjectedFaultKind)fields_use(given, "kind")->choice);
    return true;
}

const JobKindDescriptor faults_job = {
    .name = "faults",
    .help = "Break a worker on purpose; offered only under --allow-faults",
    .example = "{\"kind\": \"out_of_memory\"}",
    .fields = (const RequestFieldSpec *const[]){fields, NULL},
    .is_drill = true,
    .plan = plan_drill,
    .driver = &sliced_driver,
};
