import pytest

from scripts.check_includes import main


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    """Writes a tree from lines of the form `FILE > HEADER`, and returns the complaints about it."""
    monkeypatch.chdir(tmp_path)

    def check_tree(*includes):
        sources = set()
        for source, header in (include.split(" > ") for include in includes):
            (tmp_path / source).parent.mkdir(parents=True, exist_ok=True)
            with open(source, "a") as file:
                file.write(f'#include "{header}"\n')
            sources.add(source)
        status, complaints = main(list(sources)), capsys.readouterr().out
        assert status == bool(complaints)
        return complaints

    return check_tree


def test_includes_that_point_down_pass(check):
    assert not check(
        "daemon/front/main.c > jobs/matmul.h",
        "daemon/front/main.c > config.h",
        "clients/cli/main.c > protocol/api/fields.h",
        "protocol/api/fields.c > protocol/api/fields.h",
        "protocol/api/fields.h > protocol/arrays/array.h",
        "kernels/new_op/cuda.cu > kernels/compiler/cache.h",
        "formula/formula.c > formula/lower/compiler.h",
        "formula/lower/compiler.h > formula/program.h",
    )


@pytest.mark.parametrize(
    "source,header",
    [
        ("base/error.c", "protocol/api/problem.h"),
        ("kernels/matmul/cpu.c", "jobs/matmul.h"),
        ("clients/c/job.c", "graph/graph.h"),
        ("daemon/front/main.c", "clients/c/kiln.h"),
        ("generate/describe.c", "daemon/front/notify.h"),
        ("protocol/arrays/array.c", "protocol/api/fields.h"),
        ("daemon/front/main.c", "daemon/worker/serve.h"),
        ("kernels/one_op/cpu.c", "kernels/other_op/cpu.h"),
        ("unlisted/file.c", "base/error.h"),
    ],
)
def test_an_include_that_the_layers_forbid_is_named(check, source, header):
    assert f"{source}:2: includes {header}, but" in check(
        f"{source} > config.h", f"{source} > {header}"
    )


def test_a_relative_path_hides_nothing(check):
    assert "base/ may not use graph/" in check("graph/a.h > config.h", "base/b.c > ../graph/a.h")


@pytest.mark.parametrize(
    "cycle",
    [
        ["base/a.c > base/b.h", "base/b.c > base/c.h", "base/c.cu > base/a.h"],
        ["formula/a.c > formula/lower/b.h", "formula/lower/c.c > formula/a.h"],
    ],
)
def test_a_cycle_is_shown_whole(check, cycle):
    complaints = check(*cycle, "base/bystander.c > base/a.h")
    assert complaints.count("a cycle") == 1 and "bystander" not in complaints
    assert all(include.replace(" > ", ":1: includes ") in complaints for include in cycle)
