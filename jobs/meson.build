job_sources = files(
  'faults.c', 'kind.c', 'matmul.c', 'plan.c', 'sliced_driver.c',
  'compute/compile.c', 'compute/compute.c',
  'filter/filter.c', 'filter/planner.c', 'filter/steps.c',
  'filter/ops/correlate.c', 'filter/ops/gaussian.c', 'filter/ops/gradient.c', 'filter/ops/windows.c',
  'montecarlo/answer.c', 'montecarlo/choice.c', 'montecarlo/estimate.c', 'montecarlo/estimator.c',
  'montecarlo/montecarlo.c', 'montecarlo/run.c', 'montecarlo/stages.c', 'montecarlo/stopping.c', 'montecarlo/warnings.c',
  'montecarlo/learn/blind_spots.c', 'montecarlo/learn/cluster.c', 'montecarlo/learn/draw_counts.c',
  'montecarlo/learn/elites.c',
  'montecarlo/learn/faults.c', 'montecarlo/learn/findings.c', 'montecarlo/learn/fit.c',
  'montecarlo/learn/pilot.c', 'montecarlo/learn/profiles.c', 'montecarlo/learn/refit.c',
  'montecarlo/learn/scouts.c', 'montecarlo/learn/search.c', 'montecarlo/learn/side_goals.c',
  'montecarlo/learn/targets.c',
  'montecarlo/learn/vegas.c',
)
descriptions = declare_dependency(
  link_with: static_library('jobs', job_sources, c_args: ['-fopenmp-simd', exact_args], dependencies: nodes),
  dependencies: nodes)
