"""Inlines the console's styles and scripts into its page, so that a browser loads only `/`.

Usage: console.py INDEX OUTPUT

The page's content security policy lists the digests of the inlined code, so nothing else can run.
"""

import base64
import hashlib
import re
import sys
from pathlib import Path

REFERENCES = {
    "style": r'<link rel="stylesheet" href="([\w.-]+)">',
    "script": r'<script src="([\w.-]+)"></script>',
}


def digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def main(index: Path, output: Path) -> None:
    page = index.read_text("utf-8")
    for tag, reference in REFERENCES.items():
        digests = []
        for match in list(re.finditer(reference, page)):
            text = (index.parent / match[1]).read_text("utf-8")
            page = page.replace(match[0], f"<{tag}>{text}</{tag}>")
            digests.append(digest(text))
        page = page.replace(f"{tag}-src 'self'", f"{tag}-src {' '.join(digests)}")
    output.write_text(page, "utf-8")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
