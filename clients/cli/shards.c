// Each shard gets a number of samples, and never a tolerance: those that stopped early by luck
// would bias the mean by more, the more of them there are. A pilot job tells how many a tolerance
// needs.
#include "clients/cli/shards.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "base/process.h"
#include "base/size.h"
#include "clients/cli/arguments.h"
#include "clients/cli/complain.h"
#include "clients/cli/merge.h"
#include "clients/cli/progress.h"
#include "protocol/api/defaults.h"

#define LOOSEST_PILOT 0.1 // relative error; past it the pilot's own error is mostly noise
#define SPARE_SAMPLES 1.4 // so that a second round is rare

enum { MAX_SHARDS = 256, LOOK_MICROSECONDS = 5000, LOOKS_FOR_A_BAR = 20 };

typedef enum { RUNNING, DONE, FAILED } State;

typedef struct {
    kiln_client *client;
    kiln_job *job;
    pthread_t thread;
    _Atomic State state;
} Shard;

typedef struct {
    Shard items[MAX_SHARDS];
    const kiln_job *done[MAX_SHARDS];
    uint64_t count, jobs_sent;
    uint64_t samples_left;
    Whole whole;
} Shards;

static void shards_release(Shards *shards) {
    for (size_t i = 0; i < shards->count; i++) {
        kiln_job_free(shards->items[i].job);
        kiln_close(shards->items[i].client);
    }
}

static bool read_tolerance(Cli *cli, const char *name, double *tolerance) {
    return !argument(cli, name) || (number_argument(cli, name, tolerance) && *tolerance >= 0) ||
           refuse(cli, "--%s takes a number from 0 up, not `%s`.", name, argument(cli, name));
}

static bool read_settings(Cli *cli, Shards *shards) {
    Whole *whole = &shards->whole;
    if (getrandom(&whole->seed, sizeof whole->seed, 0) != sizeof whole->seed)
        return refuse(cli, "The system has no random seed to give.");
    whole->seed %= FRESH_SEEDS;
    whole->has_tolerance = argument(cli, "rel-error") || argument(cli, "abs-error");
    shards->samples_left = whole->has_tolerance ? INT64_MAX : DEFAULT_SAMPLES;
    return count_argument(cli, "shards", 1, MAX_SHARDS, &shards->count) &&
           count_argument(cli, "seed", 0, LARGEST_SEED, &whole->seed) &&
           count_argument(cli, "samples", 2 * (shards->count + whole->has_tolerance), INT64_MAX,
                          &shards->samples_left) &&
           read_tolerance(cli, "rel-error", &whole->rel_error) &&
           read_tolerance(cli, "abs-error", &whole->abs_error);
}

// SplitMix64 (Steele, Lea and Flood, 2014). With seed + index, neighbouring seeds would share
// shards.
static uint64_t derived_seed(uint64_t seed, uint64_t index) {
    uint64_t mixed = seed + (index + 1) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return (mixed ^ mixed >> 31) & LARGEST_SEED;
}

static void *run_shard(void *data) {
    Shard *shard = data;
    shard->state = kiln_run(shard->job) ? DONE : FAILED;
    return NULL;
}

// Returns the first that has failed, or NULL once all are done. To merge only those that succeeded
// would bias the estimate.
static const Shard *await_shards(const Cli *cli, Shards *shards, size_t count) {
    CLEANUP(bar_remove) Bar bar = bar_start(cli);
    for (size_t look = 1, done = 0; done < count; look++) {
        usleep(LOOK_MICROSECONDS);
        done = 0;
        for (const Shard *shard = shards->items; shard < shards->items + count; shard++) {
            if (stop_signal)
                kiln_interrupt(shard->client);
            if (shard->state == FAILED)
                return shard;
            if (shard->state == DONE)
                shards->done[done++] = shard->job;
        }
        if (look % LOOKS_FOR_A_BAR == 0) {
            kiln_estimate so_far = merged_estimate(shards->done, done, 0);
            bar_show(&bar, (double)done / (double)count, done ? &so_far : NULL);
        }
    }
    return NULL;
}

static bool start_shard(Shards *shards, Shard *shard, uint64_t samples) {
    kiln_set_number(shard->job, "seed",
                    (double)derived_seed(shards->whole.seed, shards->jobs_sent++));
    kiln_set_number(shard->job, "samples", (double)samples);
    shard->state = RUNNING;
    return pthread_create(&shard->thread, NULL, run_shard, shard) == 0;
}

// Shares the samples among the first `count` shards, which all get fresh seeds.
static bool run_round(Cli *cli, Shards *shards, size_t count, uint64_t samples) {
    size_t started = 0;
    while (started < count &&
           start_shard(shards, &shards->items[started], (samples + started) / count))
        started++;
    const Shard *failed = started == count ? await_shards(cli, shards, count) : NULL;
    for (size_t i = 0; i < started && (failed || started < count); i++)
        kiln_interrupt(shards->items[i].client);
    for (size_t i = 0; i < started; i++)
        pthread_join(shards->items[i].thread, NULL);
    if (failed || started < count)
        return failed ? report_error(cli, kiln_last_error(failed->client)) : refuse_for_memory(cli);
    shards->samples_left -= MIN(merged_estimate(shards->done, count, 0).samples, samples);
    return true;
}

// It takes about a quarter of one shard's work.
static bool run_pilot(Cli *cli, Shards *shards) {
    kiln_job *pilot = shards->items->job;
    double looser = 2 * sqrt((double)shards->count);
    kiln_set_number(pilot, "rel_error", fmin(looser * shards->whole.rel_error, LOOSEST_PILOT));
    kiln_set_number(pilot, "abs_error", looser * shards->whole.abs_error);
    bool is_done = run_round(cli, shards, 1, shards->samples_left / (shards->count + 1));
    kiln_set_text(pilot, "rel_error", NULL);
    kiln_set_text(pilot, "abs_error", NULL);
    shards->whole.pilot_met_tolerance = is_done && has_any_stopped_on("tolerance", shards->done, 1);
    return is_done;
}

// From the last round, of `count` jobs. No shard gets fewer than one of those had.
static uint64_t samples_for_tolerance(const Shards *shards, size_t count) {
    double had = (double)merged_estimate(shards->done, count, 0).samples;
    double excess = excess_error(shards->done, count, &shards->whole);
    double needed =
        had * fmax(SPARE_SAMPLES * excess * excess, (double)shards->count / (double)count);
    return MIN((uint64_t)fmin(needed, 0x1p62), shards->samples_left);
}

static bool run_to_tolerance(Cli *cli, Shards *shards) {
    size_t count = shards->count;
    if (!run_pilot(cli, shards))
        return false;
    for (uint64_t samples = samples_for_tolerance(shards, 1), more;; samples = more) {
        if (!run_round(cli, shards, count, samples))
            return false;
        if (excess_error(shards->done, count, &shards->whole) <= 1 ||
            has_any_stopped_on("timeout", shards->done, count))
            return true;
        if ((more = MIN(MAX(samples_for_tolerance(shards, count), 2 * samples),
                        shards->samples_left)) <= samples)
            return true;
    }
}

char *run_shards(Cli *cli, const Inputs *inputs) {
    CLEANUP(shards_release) Shards shards = {0};
    if (!read_settings(cli, &shards))
        return NULL;
    process_allow_many_files();
    for (Shard *shard = shards.items; shard < shards.items + shards.count; shard++) {
        shard->client = open_client(cli);
        shard->job = job_from(shard->client, "montecarlo", inputs);
        kiln_set_text(shard->job, "rel_error", NULL);
        kiln_set_text(shard->job, "abs_error", NULL);
    }
    if (!(shards.whole.has_tolerance ? run_to_tolerance(cli, &shards)
                                     : run_round(cli, &shards, shards.count, shards.samples_left)))
        return NULL;
    char *merged = merged_answer(shards.done, shards.count, &shards.whole);
    if (!merged)
        refuse_for_memory(cli);
    return merged;
}
