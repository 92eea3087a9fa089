"""Adds up the reports of Check and pytest into one closing line.

Usage: count_results.py FOLDER STATUS. STATUS is the exit status of scripts/test. If STATUS is not 0
though no test failed, then the build, a linter or a sanitizer did, which counts as one failure.
"""

import re
import sys
from pathlib import Path
from xml.etree import ElementTree


def main(folder: str, status: str) -> None:
    tap = "".join(path.read_text() for path in Path(folder).glob("*.tap"))
    passed, failed = (len(re.findall(f"^{word} ", tap, re.MULTILINE)) for word in ("ok", "not ok"))
    skipped = 0
    for path in Path(folder).glob("*.xml"):
        for case in ElementTree.parse(path).iter("testcase"):
            outcomes = {child.tag for child in case}
            failed += bool(outcomes & {"failure", "error"})
            skipped += "skipped" in outcomes
            passed += not outcomes & {"failure", "error", "skipped"}
    print(
        f"{passed} passed, {max(failed, int(status != '0'))} failed"
        + f", {skipped} skipped" * bool(skipped)
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
