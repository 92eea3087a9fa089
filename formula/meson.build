formula_sources = files(
  'cuda_source.c', 'formula.c', 'functions.c', 'workspace.c',
  'cpu/evaluator.c', 'cpu/functions.c', 'cpu/layout.c',
  'lower/assign.c', 'lower/bends.c', 'lower/brownian.c', 'lower/builtins.c', 'lower/calls.c', 'lower/case_splits.c',
  'lower/choice.c', 'lower/comparisons.c', 'lower/constants.c', 'lower/control.c', 'lower/data.c', 'lower/draws.c',
  'lower/elementwise.c', 'lower/expressions.c', 'lower/extreme_rows.c',
  'lower/finish.c', 'lower/flags.c', 'lower/flow.c', 'lower/fusion.c',
  'lower/generators.c', 'lower/inputs.c', 'lower/jumps.c', 'lower/lists.c', 'lower/locals.c', 'lower/loops.c',
  'lower/matrices.c', 'lower/multivariate_normal.c', 'lower/names.c', 'lower/numbers.c', 'lower/numpy_names.c', 'lower/ordering.c',
  'lower/peak_shapes.c', 'lower/periods.c', 'lower/progress.c', 'lower/randomness.c', 'lower/results.c', 'lower/s_curves.c',
  'lower/sequences.c', 'lower/shapes.c', 'lower/sides.c', 'lower/stakes.c', 'lower/statements.c', 'lower/statistic_values.c', 'lower/statistics.c',
  'lower/table_stakes.c', 'lower/targets.c', 'lower/totals.c', 'lower/typical_values.c',
  'lower/vector_functions.c', 'lower/vectors.c',
  'parse/arrays.c', 'parse/expressions.c', 'parse/lexer.c', 'parse/mistakes.c', 'parse/parser.c', 'parse/source.c',
  'parse/statements.c',
)

formula = declare_dependency(
  link_with: [
    static_library('formula', formula_sources, c_args: ['-fopenmp-simd', exact_args], dependencies: protocol),
    static_library('batch', 'cpu/batch.c', c_args: '-fopenmp-simd', dependencies: protocol),
  ],
  dependencies: protocol)
