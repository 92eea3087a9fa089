"""Which test files `scripts/test AREA` and `scripts/test quick` run.

Usage: python3 -m tests.areas [NAME]. It prints that area's files and pytest options, one a line.
tests/scripts/test_areas.py fails unless every test file is in exactly one area.
"""

import sys
from pathlib import Path

TESTS = Path(__file__).parent

# An area's name, what it covers, and its files as patterns under tests/.
AREAS = {
    "unit": ("the C unit tests", "unit/test_*.c"),
    "http": (
        "routes, access, OpenAPI and slow clients",
        "service/test_http.py service/test_access.py service/test_openapi.py "
        "service/test_slow_clients.py service/test_connections.py",
    ),
    "formats": (
        "array formats, images and their helper",
        "service/test_csv.py service/test_npz.py service/test_foreign_formats.py "
        "service/test_formats.py service/test_wire.py service/test_images.py "
        "service/test_image_quirks.py service/test_image_answers.py service/test_tiff.py "
        "service/test_large_images.py service/test_helper_replies.py",
    ),
    "daemon": (
        "scheduling, recovery, kept arrays, shared memory and shortage of memory",
        "service/test_daemon.py service/test_job_control.py service/test_kept_arrays.py "
        "service/test_turns.py service/test_supervision.py service/test_job_listing.py "
        "service/test_durable_arrays.py service/test_failing_disk.py service/test_quotas.py "
        "service/test_short_of_memory.py service/test_thread_pool.py service/test_sessions.py",
    ),
    "matmul": ("matrix products", "service/test_matmul.py service/test_split_products.py"),
    "filter": ("filters", "service/test_filter*.py"),
    "montecarlo": (
        "formulas and estimates",
        "service/test_formula*.py service/test_montecarlo.py service/test_statistics.py "
        "service/test_trust*.py",
    ),
    "compute": ("array formulas", "service/test_compute*.py service/test_fused_kernels.py"),
    "gpu-worker": ("the CUDA worker's host code, on a fake CUDA runtime", "gpu_worker/test_*.py"),
    "clients": (
        "libkiln, the command line, Python, the console and the examples",
        "clients/test_*.py service/test_examples.py",
    ),
    "operating": ("systemd, monitoring and HAProxy", "operating/test_*.py"),
    "scripts": ("the project's own checks", "scripts/test_*.py"),
}

# `scripts/test quick` runs these files, less these slow tests. It aims at 90 s on two cores.
QUICK = """
    unit/test_arena.c unit/test_control.c unit/test_graph.c unit/test_numbers.c
    unit/test_random.c unit/test_readers.c unit/test_run.c
    service/test_http.py service/test_access.py
    service/test_formats.py service/test_images.py service/test_helper_replies.py
    service/test_csv.py service/test_npz.py service/test_foreign_formats.py
    service/test_kept_arrays.py service/test_short_of_memory.py
    service/test_matmul.py service/test_filter.py service/test_formula.py
    gpu_worker/test_memory.py gpu_worker/test_every_call.py
    clients/test_python.py clients/test_command_line.py
    scripts/test_*.py
"""
NOT_QUICK = """
    service/test_formula.py::test_nvrtc_compiles
    service/test_formula.py::test_random_programs
    gpu_worker/test_memory.py::test_an_idle_daemon
    clients/test_python.py::test_pip_installs
"""


def files_matching(patterns: str) -> list[Path]:
    return [path for pattern in patterns.split() for path in sorted(TESTS.glob(pattern))]


def usage() -> str:
    rows = {
        "(nothing)": "everything: lint, fuzzing and every test, most also under ASan and UBSan",
        "quick": "the faster tests of most areas",
        **{name: about for name, (about, _) in AREAS.items()},
    }
    lines = [f"  {name:<12}{about}" for name, about in rows.items()]
    return "\n".join(["Usage: scripts/test [quick | AREA]", *lines])


def main(arguments: list[str]) -> None:
    choices = {"quick": QUICK, **{name: patterns for name, (_, patterns) in AREAS.items()}}
    if len(arguments) != 1 or arguments[0] not in choices:
        sys.exit(usage())
    for path in files_matching(choices[arguments[0]]):
        print(path.relative_to(TESTS.parent))
    if arguments == ["quick"]:
        for test in NOT_QUICK.split():
            print(f"--deselect=tests/{test}")


if __name__ == "__main__":
    main(sys.argv[1:])
