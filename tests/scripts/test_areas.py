import subprocess
from collections import Counter

from tests.areas import AREAS, NOT_QUICK, QUICK, TESTS, files_matching
from tests.harness import ROOT

AREA_PATTERNS = " ".join(patterns for _, patterns in AREAS.values())


def test_every_test_file_is_in_exactly_one_area():
    counts = Counter(files_matching(AREA_PATTERNS))
    files = files_matching("**/test_*.py **/*_test.py **/test_*.c")
    assert [str(file) for file in files if counts[file] != 1] == [], "see tests/areas.py"


def test_every_pattern_finds_a_file():
    patterns = f"{AREA_PATTERNS} {QUICK}".split()
    assert [pattern for pattern in patterns if not files_matching(pattern)] == []


def test_every_slow_test_exists():
    for file, name in (test.split("::") for test in NOT_QUICK.split()):
        assert f"def {name}" in (TESTS / file).read_text()


def test_each_file_of_unit_tests_is_named_after_its_test_case():
    """scripts/test selects a file's tests by that name, and Check accepts one that it lacks."""
    cases = (TESTS / "unit/suites.h").read_text()
    for file in files_matching("unit/test_*.c"):
        assert f"X({file.stem.removeprefix('test_')})" in cases


def test_an_unknown_area_gets_the_list_of_areas():
    done = subprocess.run([ROOT / "scripts/test", "everything"], capture_output=True, text=True)
    assert done.returncode == 2 and all(f"\n  {name} " in done.stderr for name in [*AREAS, "quick"])
