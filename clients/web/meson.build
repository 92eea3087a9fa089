# index.html must come first, because generate/console.py is given the first input.
console_sources = files(
  'index.html',
  'api.js',
  'console.css',
  'curl.js',
  'dom.js',
  'estimate.js',
  'examples.js',
  'format.js',
  'formula.js',
  'image.js',
  'plot.js',
  'sample.js',
  'status.js',
  'token.js',
)
