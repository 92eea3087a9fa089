import os
import subprocess
import sys

import pytest

from tests.harness import ROOT

EXAMPLES = [path.name for path in (ROOT / "examples").iterdir() if path.is_file()]


@pytest.mark.parametrize("name", sorted(name for name in EXAMPLES if "." not in name))
def test_an_example_checks_its_own_answer(kiln, tmp_path, name):
    settings = {"KILN_SERVER": kiln.url, "KILN_OUTPUT": str(tmp_path), "PYTHON": sys.executable}
    assert (
        subprocess.run([ROOT / "examples" / name], env={**os.environ, **settings}).returncode == 0
    )
