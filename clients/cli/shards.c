#include "clients/cli/shards.h"

#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/random.h>

#include "base/cleanup.h"
#include "clients/cli/arguments.h"
#include "clients/cli/complain.h"
#include "clients/cli/merge.h"
#include "clients/cli/progress.h"

#define LARGEST_EXACT ((UINT64_C(1) << 53) - 1)
#define FRESH_SEEDS UINT64_C(1000000000000000)

enum {
    MOST_SHARDS = 256,
    DEFAULT_SAMPLES = 1000000,
    LOOK_MICROSECONDS = 5000,
    LOOKS_FOR_A_BAR = 20
};

typedef enum { RUNNING, DONE, FAILED } State;

typedef struct {
    kiln_client *client;
    kiln_job *job;
    pthread_t thread;
    _Atomic State state;
} Shard;

typedef struct {
    Shard items[MOST_SHARDS];
    uint64_t count, started;
    uint64_t samples; // 0 for no bound
    Whole whole;
} Shards;

static void shards_release(Shards *shards) {
    for (size_t i = 0; i < shards->started; i++)
        kiln_interrupt(shards->items[i].client);
    for (size_t i = 0; i < shards->count; i++) {
        if (i < shards->started)
            pthread_join(shards->items[i].thread, NULL);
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
    shards->samples = whole->has_tolerance ? 0 : DEFAULT_SAMPLES;
    return count_argument(cli, "shards", 1, MOST_SHARDS, &shards->count) &&
           count_argument(cli, "seed", 0, LARGEST_EXACT, &whole->seed) &&
           count_argument(cli, "samples", 2 * shards->count, INT64_MAX, &shards->samples) &&
           read_tolerance(cli, "rel-error", &whole->rel_error) &&
           read_tolerance(cli, "abs-error", &whole->abs_error);
}

// SplitMix64 (Steele, Lea and Flood, 2014). With seed + index, neighbouring seeds would share
// shards.
static uint64_t derived_seed(uint64_t seed, uint64_t index) {
    uint64_t mixed = seed + (index + 1) * 0x9E3779B97F4A7C15;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EB;
    return (mixed ^ mixed >> 31) & LARGEST_EXACT;
}

// The mean of n estimates has their error over the root of n. The margin is for their means, by
// which each one judges a relative error, and which scatter around the whole's.
static void set_share(kiln_job *job, const Shards *shards, uint64_t index) {
    const Whole *whole = &shards->whole;
    double root = sqrt((double)shards->count), relative = root * whole->rel_error;
    uint64_t samples = (shards->samples + index) / shards->count;
    kiln_set_number(job, "seed", (double)derived_seed(whole->seed, index));
    if (shards->samples)
        kiln_set_number(job, "samples", (double)samples);
    if (whole->has_tolerance) {
        kiln_set_number(job, "rel_error", relative / hypot(1, 2 * relative));
        kiln_set_number(job, "abs_error", root * whole->abs_error);
    }
}

static void *run_shard(void *data) {
    Shard *shard = data;
    shard->state = kiln_run(shard->job) ? DONE : FAILED;
    return NULL;
}

static bool start_shards(Cli *cli, const Inputs *inputs, Shards *shards) {
    for (; shards->started < shards->count; shards->started++) {
        Shard *shard = &shards->items[shards->started];
        shard->client = open_client(cli);
        shard->job = job_from(shard->client, "montecarlo", inputs);
        set_share(shard->job, shards, shards->started);
        if (pthread_create(&shard->thread, NULL, run_shard, shard) != 0)
            return refuse_for_memory(cli);
    }
    return true;
}

// Returns the first that has failed, or NULL once all are in `jobs`. To merge only those that
// succeeded would bias the estimate.
static const Shard *await_shards(const Cli *cli, Shards *shards, const kiln_job **jobs) {
    CLEANUP(bar_remove) Bar bar = bar_start(cli);
    for (size_t look = 1, done = 0; done < shards->count; look++) {
        usleep(LOOK_MICROSECONDS);
        done = 0;
        for (const Shard *shard = shards->items; shard < shards->items + shards->count; shard++) {
            if (stop_signal)
                kiln_interrupt(shard->client);
            if (shard->state == FAILED)
                return shard;
            if (shard->state == DONE)
                jobs[done++] = shard->job;
        }
        kiln_estimate so_far = merged_estimate(jobs, done, 0);
        if (look % LOOKS_FOR_A_BAR == 0)
            bar_show(&bar, (double)done / (double)shards->count, done ? &so_far : NULL);
    }
    return NULL;
}

char *run_shards(Cli *cli, const Inputs *inputs) {
    CLEANUP(shards_release) Shards shards = {0};
    const kiln_job *jobs[MOST_SHARDS];
    if (!read_settings(cli, &shards) || !start_shards(cli, inputs, &shards))
        return NULL;
    const Shard *failed = await_shards(cli, &shards, jobs);
    char *merged = failed ? NULL : merged_answer(jobs, shards.count, &shards.whole);
    if (!merged)
        report_error(cli, kiln_last_error(failed ? failed->client : NULL));
    return merged;
}
