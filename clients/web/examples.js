// Example formulas for the editor, each small enough for a CPU.
'use strict';

/** @type {Object<string, Fields>} */
const EXAMPLES = {
    'Pi from darts' : {
        formula : `# The share of darts that land in a quarter circle. Exact: 3.14159265
x, y = uniform(), uniform()
4 * (x**2 + y**2 < 1)`,
        samples : '1e7',
        method : 'plain',
    },
    'European options' : {
        formula : `# Black and Scholes give 8.02135 and 7.90044.
S = S0 * lognormal((r - sigma**2 / 2) * T, sigma * sqrt(T))
discount = exp(-r * T)
{"call": discount * max(S - K, 0), "put": discount * max(K - S, 0)}`,
        constants : '{"S0": 100, "K": 105, "r": 0.05, "sigma": 0.2, "T": 1}',
        samples : '1e7',
        method : 'plain',
    },
    'Insurance losses' : {
        formula : `# A Poisson number of claims, each gamma distributed.
total = sum(gamma(shape, scale) for _ in range(poisson(rate)))
{"total": total, "reinsured": max(total - retention, 0)}`,
        constants : '{"rate": 3, "shape": 2, "scale": 500, "retention": 6000}',
        samples : '1e6',
    },
    'Moments of a normal' : {
        formula : `# A list has an estimate for each item. Exact: 1, 5, 13 and 73
x = normal(mu, sigma)
[x**k for k in range(1, 5)]`,
        constants : '{"mu": 1, "sigma": 2}',
        samples : '1e6',
    },
    'Path integral' : {
        formula : `# A harmonic oscillator over n slices of time. Exact: 0.0791225
x = [0] + [over(-5, 5) for _ in range(n - 1)] + [0]
dt = T / n
S = sum((x[t + 1] - x[t])**2 / dt + dt * x[t]**2 for t in range(n))
(2 * pi * dt)**(-n / 2) * exp(-S / 2)`,
        constants : '{"n": 8, "T": 4}',
        rel_error : '2e-3',
        method : 'vegas',
    },
};
