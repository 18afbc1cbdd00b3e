import json
import re
import shutil
from xml.etree import ElementTree

import pytest
from sextant_lab import report, reporting
from sextant_lab.program import LabError
from sextant_lab.report_checkpoints import Reader

ODD_NAME = "<b>$a_$ & b"


def make_report(runs, folder, *options):
    reporting.main([str(runs), "-o", str(folder), "--examples=20", "--no-speed", *map(str, options)])
    return (folder / "index.html").read_text()


def with_text(runs, file):
    return ["--text", file, "--rope-model", runs / "text/rope-seed0", "--learned-model", runs / "text/learned-seed0"]


@pytest.fixture(scope="module")
def made(runs, text_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    copy = shutil.copytree(runs, folder / "runs")
    file = copy / "next/rope-seed1/config.json"
    config = json.loads(file.read_text())
    config["training"]["scheme"] = ODD_NAME
    file.write_text(json.dumps(config))
    return folder, make_report(copy, folder, *with_text(runs, text_file))


def cells_of(page, first):
    return [row.split("</td><td>") for row in re.findall(f"<tr><td>{first}</td><td>(.*?)</td></tr>", page)]


def test_the_page_holds_every_figure_and_needs_no_other_file(made):
    folder, page = made
    names = sorted(file.stem for file in (folder / "figures").iterdir())
    schemes = ["scheme--b-a-b", "scheme-learned", "scheme-rope"]
    assert names == ["accuracy-next", "long-context", "loss-text", *schemes, "shift"]
    assert re.findall(r'(?:src|href)="([^,"#]+)', page) == ["data:image/svg+xml;base64"] * len(names)


def test_every_kind_of_table_is_drawn(quick_train, tmp_path):
    specs = ["xpos+sinks:window=2+rerope:window=3", "shaw + fire + group"]
    page = make_report(quick_train(tmp_path / "runs", "--task=next", "-p", specs[0], "-p", specs[1]), tmp_path)
    texts = {
        text for file in tmp_path.glob("figures/scheme-*") for text in ElementTree.parse(file).getroot().itertext()
    }
    rotation = {"cosines", "far keys' cosines", "visible keys", "query gains", "key gains", "score of equal Q and K"}
    assert texts >= rotation | {"head 0's bias", "query vectors", "attention"}
    assert all(f"{name}: " in page for name in ("shaw", "fire", "group"))


def test_a_user_s_name_stays_text(made):
    folder, page = made
    assert "<b>" not in page
    assert "&lt;b&gt;$a_$ &amp; b" in page
    assert ODD_NAME in ElementTree.parse(folder / "figures/accuracy-next.svg").getroot().itertext()


def test_a_table_has_the_mean_and_the_deviation_over_seeds(made, runs, engine):
    a, b = (row["loss"] for row in engine.rows("compare", runs / "text", "-p", "rope", "--lengths", 4, "--no-speed"))
    assert cells_of(made[1], "rope")[-1][:2] == ["2", f"{(a + b) / 2:.2f} ±{abs(a - b) / 2**0.5:.2f}"]


def test_a_shift_moves_learned_positions_and_not_rope(made):
    [rope], [learned] = (cells_of(made[1], f"{name}-seed0, every token") for name in ("rope", "learned"))
    assert len(set(rope)) == 1 < len(set(learned))
    assert cells_of(made[1], "learned-seed0, all but the first") not in ([], [learned])


def test_a_sliding_window_gives_each_token_its_own_loss(runs, engine):
    reader, ids = Reader(engine, str(runs / "text/rope-seed0"), None), list(range(97, 115))
    sliding = reader.sliding_losses(ids)
    assert len(sliding) == 17
    for token, start in (7, 0), (8, 4), (11, 4), (12, 8), (17, 10):
        assert sliding[token - 1] == pytest.approx(reader.losses("native", ids[start : token + 1])[-1])


def test_figures_can_be_pdf(runs, tmp_path):
    assert report(runs / "next/rope-seed0", output=tmp_path, format="pdf", examples=2, no_speed=True).is_file()
    assert (tmp_path / "figures/accuracy-next.pdf").read_bytes().startswith(b"%PDF")


def test_a_short_text_is_refused_and_the_old_page_stays(runs, tmp_path):
    (tmp_path / "index.html").write_text("old")
    (tmp_path / "short.txt").write_text("owl")
    with pytest.raises(LabError, match="3 tokens, and the report needs 16"):
        make_report(runs / "next/rope-seed0", tmp_path, *with_text(runs, tmp_path / "short.txt"))
    assert (tmp_path / "index.html").read_text() == "old"


@pytest.mark.parametrize("kind", ["svg", "pdf"])
def test_a_report_replaces_only_its_own_files(runs, tmp_path, kind):
    (tmp_path / "index.html.partial").write_text("mine")
    for _ in range(2):
        make_report(runs / "next/rope-seed0", tmp_path, "--format", kind)
    assert (tmp_path / "index.html.partial").read_text() == "mine"
    own = tmp_path / ("index.html" if kind == "svg" else "figures/scheme-rope.pdf")
    own.write_text("mine")
    with pytest.raises(LabError, match=f"{own.name} is in the way"):
        make_report(runs / "next/rope-seed0", tmp_path, "--format", kind)
    assert own.read_text() == "mine"
