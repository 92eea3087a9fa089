# The page stands first.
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
