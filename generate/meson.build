embed = [python, files('embed.py'), '@OUTPUT@']

# For a target that is what one of these modules prints.
by_generator = {'env': {'PYTHONPATH': meson.project_source_root()}, 'capture': true,
                'depend_files': files('cli_options.py', 'description.py')}

describe = executable('describe', 'describe.c', dependencies: descriptions)
description = custom_target(output: 'description.json', command: describe, capture: true)

console_page = custom_target(input: console_sources, output: 'console.html',
  command: [python, files('console.py'), '@INPUT0@', '@OUTPUT@'])
documents = custom_target(input: [console_page], output: 'embedded_documents.h',
  command: [embed, 'document', meson.current_build_dir(), '@INPUT@'])
