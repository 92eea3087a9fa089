protocol_sources = files(
  'arena.c', 'array.c', 'body.c', 'convert.c', 'dtype.c', 'field_value.c', 'fields.c', 'helper.c',
  'json.c', 'message.c', 'multipart.c', 'problem.c', 'scanner.c',
  'formats/bmp.c', 'formats/bmp_runs.c', 'formats/coded.c', 'formats/csv.c', 'formats/format.c',
  'formats/json.c', 'formats/json_pieces.c', 'formats/json_read.c', 'formats/json_value.c',
  'formats/npy.c', 'formats/safetensors.c',
)

protocol = declare_dependency(
  link_with: static_library('protocol', protocol_sources, dependencies: [base, jansson]),
  dependencies: [base, jansson])
