import json
import shutil
import subprocess
from pathlib import Path

import pytest
from sextant_lab import LabError, report, train
from sextant_lab.engine import Engine

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "examples/scheme"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    command = [EXAMPLE / "run", folder, "--task", "first", "--length", "8", "--steps", "300"]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    return folder, [json.loads(line) for line in output.splitlines()]


def test_the_new_schemes_see_direction_and_alibi_does_not(example):
    rows = {row["positional"]: row for row in example[1] if row["length"] == 8}
    assert rows["lopsided"]["accuracy"] > 0.9
    assert rows["slopes"]["accuracy"] > 0.9
    assert rows["alibi"]["accuracy"] < 0.6
    assert rows["lopsided"]["table_bytes"] == 12 * (2 * 512 - 1) * 4


def test_another_plugin_of_the_same_name_stays(tmp_path):
    (tmp_path / "lopsided.so").write_text("mine")
    done = subprocess.run([EXAMPLE / "run", tmp_path, "--steps=10"], capture_output=True, text=True, check=False)
    assert "add --overwrite" in done.stderr
    assert (tmp_path / "lopsided.so").read_text() == "mine"


def test_a_plugin_s_scheme_needs_its_plugin(example):
    with pytest.raises(LabError, match='there is no scheme "lopsided"'):
        Engine().rows("compare", example[0], "-p", "lopsided")


def test_a_program_may_name_its_plugin_again_unless_it_was_rebuilt(example, tmp_path):
    plugin = Path(shutil.copy(example[0] / "lopsided.so", tmp_path))
    train(tmp_path / "runs", plugin=plugin, positional="lopsided", task="first", length=4, steps=10, scales=1)
    options = {"output": tmp_path, "plugin": plugin, "examples": 2, "no_speed": True}
    assert "ALiBi, steeper on one side" in report(tmp_path / "runs", **options).read_text()
    plugin.touch()
    with pytest.raises(LabError, match='"lopsided" is taken'):
        report(tmp_path / "runs", **options)


def test_a_plugin_that_fails_gives_its_reason(example, tmp_path):
    with pytest.raises(LabError, match='"lopsided" is taken'):
        Engine((example[0] / "lopsided.so",) * 2).rows("positions")
    with pytest.raises(LabError, match=r"cannot load the plug-in .*missing\.so"):
        Engine((tmp_path / "missing.so",)).rows("positions")


@pytest.mark.parametrize("name", ["lopsided.cpp", "slopes.py"])
def test_the_guide_shows_the_example_as_it_is(name):
    source = (EXAMPLE / name).read_text()
    assert len(source.splitlines()) < 30
    assert source in (ROOT / "docs/positional-encodings.md").read_text()
