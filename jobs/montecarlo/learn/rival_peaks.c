#include "jobs/montecarlo/learn/rival_peaks.h"

#include "base/cleanup.h"
#include "base/size.h"
#include "jobs/montecarlo/learn/fit.h"

enum { ELITES_OF_A_CLIMBER = 32, MIN_ELITES_OF_A_CLIMBER = 4, MAX_STEPS_OF_A_CLIMBER = 12 };
enum { MANY_LOW_TOPS = 3 };
enum { NEAR_LEADS = 3 }; // the nearest lead alone may be the summit itself

#define SHARE_OF_A_CLIMBER 0.5
#define MAX_FIRST_SCALE 0.5
#define LOW_TOP 0.01    // of the highest; climbers on one ridge end nearer to each other's heights
#define SHORTER_STEPS 4 // see step_back
// A peak is TALL times as high as its lowest lead. No fit can narrow on a peak that only a few
// samples meet. It must then be far taller, and if it lies in a draw's tail, TOWERING, as no heavy
// tail is.
#define TALL 1e3
#define TOWERING 1e30
#define START_OF_A_TAIL 3.5 // a standard normal score

// Returns each sample's height, or NULL if there is no memory.
static double *find_heights(const PilotRunSampleRecords *pilot,
                            const OutputTailStatistics *findings) {
    double *heights = calloc(pilot->count, sizeof *heights);
    for (uint32_t output = 0; heights && output < pilot->slice.outputs; output++) {
        const OutputTailStatistics *own = &findings[output];
        if (is_very_concentrated(&own->summary))
            for (size_t i = 0; i < pilot->count; i++)
                heights[i] += pilot_offset(pilot, i, output, own->centre);
    }
    return heights;
}

static PeakSample peak_sample(const PilotRunSampleRecords *pilot, const ProposalMixture *mixture,
                              size_t sample, double height) {
    PeakSample result = {height};
    uint32_t draws = MIN(pilot_record(pilot, sample)->draws, mixture->dimensions);
    draw_again(pilot, mixture, sample, MIN(draws, MAX_DRAWS_OF_A_PEAK), result.scores);
    return result;
}

// If the list is full, the new lead takes the place of the lowest.
static void add_lead(RivalPeakSearch *rivals, PeakSample lead) {
    rivals->leads[rivals->lead_count < MAX_LEADS ? rivals->lead_count++ : rivals->lowest] = lead;
    for (int i = 0; i < rivals->lead_count; i++)
        if (rivals->leads[i].height < rivals->leads[rivals->lowest].height)
            rivals->lowest = i;
}

static void gather_leads(RivalPeakSearch *rivals, const PilotRunSampleRecords *pilot,
                         const ProposalMixture *mixture, const double *heights) {
    for (size_t i = 0; i < pilot->count; i++) {
        if (heights[i] > rivals->summit.height)
            rivals->summit = peak_sample(pilot, mixture, i, heights[i]);
        int component = pilot_record(pilot, i)->component;
        double least = rivals->lead_count < MAX_LEADS ? 0 : rivals->leads[rivals->lowest].height;
        if (heights[i] > least && (component == COMPONENT_PLAIN || component == COMPONENT_TAIL))
            add_lead(rivals, peak_sample(pilot, mixture, i, heights[i]));
    }
}

static double distance(const PeakSample *a, const PeakSample *b) {
    double squares = 0;
    for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++)
        squares += pow(a->scores[draw] - b->scores[draw], 2);
    return sqrt(squares);
}

// Lists a climber's highest samples, and returns the height of the lowest of those.
static double pick_elites(const PeakClimber *climber, const PilotRunSampleRecords *pilot,
                          const double *heights, PilotSampleList *elites) {
    double own[MAX_PILOT], ranked[MAX_PILOT];
    size_t count = 0;
    for (size_t i = 0; i < pilot->count; i++) {
        own[i] = pilot_record(pilot, i)->component == climber->component ? heights[i] : 0;
        if (own[i] > 0)
            ranked[count++] = own[i];
    }
    double level =
        count ? select_largest(ranked, count, MIN(count, ELITES_OF_A_CLIMBER) - 1) : INFINITY;
    pilot_list_at_least(pilot, own, level, elites);
    return level;
}

// Moves a climber to the mean of its elites. Its scales are measured from the old mean, as in
// CMA-ES (Hansen 2016), so they grow on a slope, where a plain fit would shrink them and crawl.
static void take_step(PeakClimber *climber, const PilotRunSampleRecords *pilot,
                      const ProposalMixture *mixture, const PilotSampleList *elites) {
    double steps[MAX_DRAWS_OF_A_PEAK] = {0}, squares[MAX_DRAWS_OF_A_PEAK] = {0};
    for (size_t i = 0; i < elites->count; i++) {
        PeakSample elite = peak_sample(pilot, mixture, elites->items[i], 0);
        for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++) {
            double step = elite.scores[draw] - climber->means[draw];
            steps[draw] += step / (double)elites->count;
            squares[draw] += step * step / (double)elites->count;
        }
    }
    for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++) {
        climber->means[draw] += steps[draw];
        climber->scales[draw] = squares[draw] > 0 ? fmin(sqrt(squares[draw]), 1) : 1;
    }
}

// Returns a climber to the highest sample that it has met, with shorter steps. Its elites lead
// astray if the peak is far narrower than its steps, and has lower ones all around.
static void step_back(PeakClimber *climber) {
    for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++) {
        climber->means[draw] = climber->best.scores[draw];
        climber->scales[draw] /= SHORTER_STEPS;
    }
}

// Returns false once the climber's elites are about as high as its best sample, as on a top.
static bool climb(PeakClimber *climber, const PilotRunSampleRecords *pilot,
                  const ProposalMixture *mixture, const double *heights) {
    PilotSampleList elites;
    double level = pick_elites(climber, pilot, heights, &elites), before = climber->best.height;
    for (const uint32_t *elite = elites.items; elite < elites.items + elites.count; elite++)
        if (heights[*elite] > climber->best.height)
            climber->best = peak_sample(pilot, mixture, *elite, heights[*elite]);
    bool has_elites = elites.count >= MIN_ELITES_OF_A_CLIMBER;
    if (has_elites && climber->best.height <= 2 * level)
        return false;
    if (has_elites)
        take_step(climber, pilot, mixture, &elites);
    if (!has_elites || climber->best.height == before)
        step_back(climber);
    return true;
}

static void add_top(RivalPeakSearch *rivals, const PeakSample *top) {
    for (const PeakSample *other = rivals->tops; other < rivals->tops + rivals->top_count; other++)
        if (distance(top, other) < rivals->first_scale)
            return;
    rivals->tops[rivals->top_count++] = *top;
}

// A climber that ends after its first step was on level ground, and not on a peak.
static void advance_climbers(RivalPeakSearch *rivals, const PilotRunSampleRecords *pilot,
                             const ProposalMixture *mixture, const double *heights) {
    int kept = 0;
    for (int i = 0; i < rivals->climber_count; i++) {
        PeakClimber *climber = &rivals->climbers[i];
        if (climb(climber, pilot, mixture, heights) && rivals->steps < MAX_STEPS_OF_A_CLIMBER)
            rivals->climbers[kept++] = *climber;
        else if (rivals->steps > 1)
            add_top(rivals, &climber->best);
    }
    rivals->climber_count = kept;
    rivals->stage = kept ? RIVALS_CLIMBING : RIVALS_DONE;
}

static bool is_in_no_tail(const PeakSample *sample) {
    for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++)
        if (fabs(sample->scores[draw]) > START_OF_A_TAIL)
            return false;
    return true;
}

static bool shows_a_peak(const RivalPeakSearch *rivals, const ProposalMixture *mixture) {
    if (!rivals->lead_count)
        return false;
    double rise = rivals->summit.height / rivals->leads[rivals->lowest].height;
    if (has_narrow_component(mixture, 1))
        return rise > TALL;
    return is_in_no_tail(&rivals->summit) ? rise > TALL * TALL
                                          : rivals->lead_count < MAX_LEADS && rise > TOWERING;
}

bool rival_peaks_update(RivalPeakSearch *rivals, const PilotRunSampleRecords *pilot,
                        const ProposalMixture *mixture, const OutputTailStatistics *findings,
                        Error *error) {
    if (rivals->stage == RIVALS_DONE)
        return true;
    if (rivals->stage != RIVALS_CLIMBING && steered_draws(mixture) > MAX_DRAWS_OF_A_PEAK) {
        rivals->stage = RIVALS_NO_PEAK;
        return true;
    }
    AUTO_FREE double *heights = find_heights(pilot, findings);
    if (!heights)
        return fail_no_memory(error);
    if (rivals->stage == RIVALS_CLIMBING) {
        advance_climbers(rivals, pilot, mixture, heights);
    } else {
        gather_leads(rivals, pilot, mixture, heights);
        rivals->stage = shows_a_peak(rivals, mixture) ? RIVALS_WAITING : RIVALS_NO_PEAK;
    }
    return true;
}

// How far a lead lies from the nearest higher sample that is known.
static double isolation_of(const RivalPeakSearch *rivals, int lead) {
    double least = distance(&rivals->leads[lead], &rivals->summit);
    for (const PeakSample *other = rivals->leads; other < rivals->leads + rivals->lead_count;
         other++)
        if (other->height > rivals->leads[lead].height)
            least = fmin(least, distance(&rivals->leads[lead], other));
    return least;
}

// The scale at which a climber starts. Its top is taken to be about as far away as the summit is
// from the leads that are nearest to it.
static double first_scale(const RivalPeakSearch *rivals, uint32_t draws) {
    double distances[MAX_LEADS];
    size_t count = (size_t)rivals->lead_count;
    for (size_t i = 0; i < count; i++)
        distances[i] = distance(&rivals->leads[i], &rivals->summit);
    double near = select_largest(distances, count, count - MIN(count, NEAR_LEADS));
    return near > 0 ? fmin(near / sqrt(draws), MAX_FIRST_SCALE) : MAX_FIRST_SCALE;
}

static void start_climber(RivalPeakSearch *rivals, const PeakSample *start) {
    PeakClimber *climber = &rivals->climbers[rivals->climber_count++];
    climber->best = *start;
    for (int draw = 0; draw < MAX_DRAWS_OF_A_PEAK; draw++) {
        climber->means[draw] = start->scores[draw];
        climber->scales[draw] = rivals->first_scale;
    }
}

// Starts a climber at the lead with the greatest merit, unless none has any. That lead's isolation
// is cleared, so that it gets no second one.
static void start_at_best(RivalPeakSearch *rivals, double *isolations, bool counts_height) {
    double most = 0, lowest = log(rivals->leads[rivals->lowest].height);
    int best = -1;
    for (int i = 0; i < rivals->lead_count; i++) {
        double rise = log(rivals->leads[i].height) - lowest;
        double merit = counts_height ? fmin(isolations[i], 1) * rise : isolations[i];
        best = merit > most ? i : best;
        most = larger(most, merit);
    }
    if (best < 0)
        return;
    start_climber(rivals, &rivals->leads[best]);
    isolations[best] = 0;
}

// The summit gets a climber too. If it is still far from its top, the fits to the outputs would
// give it up for the first peak that is climbed. The most isolated leads may all lie on a low plain
// in the draws' tails, so some climbers start at leads that are high as well.
static void start_climbers(RivalPeakSearch *rivals, uint32_t draws) {
    double isolations[MAX_LEADS];
    rivals->first_scale = first_scale(rivals, draws);
    for (int i = 0; i < rivals->lead_count; i++)
        isolations[i] = isolation_of(rivals, i);
    start_climber(rivals, &rivals->summit);
    for (int i = 1; i < MAX_CLIMBERS; i++)
        start_at_best(rivals, isolations, i % 2);
    rivals->stage = RIVALS_CLIMBING;
}

// A top in a tail does not count, since a bounded draw's value levels off there.
bool rival_peaks_are_many(const RivalPeakSearch *rivals) {
    double highest = 0;
    int low_tops = 0;
    for (int i = 0; i < rivals->top_count; i++)
        highest = larger(highest, rivals->tops[i].height);
    for (int i = 0; i < rivals->top_count; i++)
        low_tops += rivals->tops[i].height < LOW_TOP * highest && is_in_no_tail(&rivals->tops[i]);
    return low_tops >= MANY_LOW_TOPS;
}

uint32_t add_climbers(RivalPeakSearch *rivals, ProposalMixture *mixture) {
    uint32_t draws = MIN(steered_draws(mixture), MAX_DRAWS_OF_A_PEAK);
    if (rivals->stage == RIVALS_WAITING)
        start_climbers(rivals, draws);
    rivals->steps++;
    rivals->climber_count = MIN(rivals->climber_count, MAX_COMPONENTS - (int)mixture->count);
    for (PeakClimber *climber = rivals->climbers;
         climber < rivals->climbers + rivals->climber_count; climber++) {
        climber->component = (int)mixture->count;
        DrawProposalDistribution *axes = add_component(mixture, SHARE_OF_A_CLIMBER);
        for (uint32_t draw = 0; draw < draws; draw++)
            axes[draw] = normal_proposal(climber->means[draw], climber->scales[draw]);
    }
    return (uint32_t)rivals->climber_count;
}
