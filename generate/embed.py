"""Writes files as C strings, in the arrays PREFIX_names and PREFIX_texts.

Usage: embed.py OUTPUT PREFIX ROOT FILE...
"""

import sys
from pathlib import Path


def main(output: str, prefix: str, root: str, *files: str) -> None:
    paths = [Path(file).resolve() for file in files]
    names = (f'"{path.relative_to(Path(root).resolve())}"' for path in paths)
    texts = ('"' + "".join(f"\\{byte:03o}" for byte in path.read_bytes()) + '"' for path in paths)
    Path(output).write_text(
        f"static const char *const {prefix}_names[] = {{{', '.join(names)}}};\n"
        f"static const char *const {prefix}_texts[] = {{{', '.join(texts)}}};\n"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
