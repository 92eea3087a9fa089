// Estimates the price of an option, shows the progress, and checks the result against the
// Black-Scholes formula.
//     cc montecarlo.c $(pkg-config --cflags --libs kiln)
#include <kiln.h>
#include <stdio.h>

#define EXACT 8.02135224

static const char formula[] = "S = 100 * lognormal(r - sigma**2 / 2, sigma)\n"
                              "exp(-r) * max(S - K, 0)";

static bool show_progress(const kiln_job *job, double done, void *context) {
    const kiln_estimate *so_far = kiln_estimate_of(job, 0);
    (void)context;
    if (so_far)
        printf("%3.0f%%  %.4f\n", 100 * done, so_far->mean);
    return true; // false would cancel the job
}

static bool is_right(const kiln_estimate *price) {
    double miss = (price->mean - EXACT) / price->std_error;
    printf("The price is %.4f, with an error of %.4f. Exactly, it is %.4f.\n", price->mean,
           price->std_error, EXACT);
    if (miss > -5 && miss < 5)
        return true;
    fprintf(stderr, "montecarlo: that is %.1f standard errors out\n", miss);
    return false;
}

int main(void) {
    kiln_client *kiln = kiln_open(NULL, NULL);
    kiln_job *job = kiln_job_new(kiln, "montecarlo");
    kiln_set_text(job, "formula", formula);
    kiln_set_constant(job, "K", 105);
    kiln_set_constant(job, "r", 0.05);
    kiln_set_constant(job, "sigma", 0.2);
    kiln_set_text(job, "method", "plain");
    kiln_set_number(job, "rel_error", 1e-3);

    bool ok = kiln_submit(job) && kiln_wait(job, show_progress, NULL);
    if (!ok)
        fprintf(stderr, "montecarlo: %s\n", kiln_last_error(kiln)->detail);
    ok = ok && is_right(kiln_estimate_of(job, 0));
    kiln_job_free(job);
    kiln_close(kiln);
    return !ok;
}
