# The page stands first.
console_sources = files('index.html')
