// Notices a narrow peak that the search found in some of a formula's cases (cases.h), and not in
// another.
//
// A Bayesian model choice draws a model, and weights it by a likelihood that is a narrow peak in
// each model's parameters. The fits to the outputs settle on one peak, and nothing leads to the
// others.
#pragma once

#include "jobs/montecarlo/learn/search.h"

// The comparison or case split, one of whose cases may hide another peak, by the last pilot run; or
// -1 if there is none.
int comparison_with_lone_peak(const RareEventSearch *search);
