"""The Ray example, on a cluster that stays on loopback."""

import json
import runpy
import secrets
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support import RANDOM, REPOSITORY

import sextant

LOOPBACK = "127.0.0.1"
FILES, ROWS_PER_FILE = 8, 1024


@pytest.fixture(scope="module")
def cluster():
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as folder:
        patch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        # Otherwise Ray replaces a loopback address with the one that it finds by a socket aimed at a public DNS server.
        patch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
        patch.setenv("RAY_enable_worker_prestart", "0")  # starting workers is most of this test's time
        patch.setenv("RAY_kill_idle_workers_interval_ms", "0")
        patch.setenv("RAY_worker_niceness", "0")  # or they starve beside other tests
        patch.setenv("RAY_TMPDIR", folder)
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex())
        import ray
        from ray._private import node, ray_constants
        from ray.cluster_utils import Cluster

        assert not ray_constants.ENABLE_RAY_CLUSTER, "Ray was imported before its settings were made"
        # With the dashboard and the statistics both off, this process would still ask the clouds' metadata addresses
        # where it runs, and report that the statistics are off.
        patch.setattr(node.Node, "start_api_server", lambda *_, **__: None)
        made = Cluster()
        try:
            made.add_node(num_cpus=0, node_ip_address=LOOPBACK, include_dashboard=False, no_monitor=True)
            for _ in range(2):
                made.add_node(num_cpus=3, node_ip_address=LOOPBACK)
            ray.init(address=made.address, _node_ip_address=LOOPBACK)
            assert {each["NodeManagerAddress"] for each in ray.nodes()} == {LOOPBACK}
            yield made
        finally:
            ray.shutdown()
            made.shutdown()


@pytest.fixture
def embed_folder(cluster):
    return runpy.run_path(str(REPOSITORY / "examples/ray/embed_folder.py"), run_name="__example__")["embed_folder"]


def read_sorted(folder):
    import pyarrow.parquet

    return pyarrow.parquet.read_table(folder).sort_by("id").to_pydict()


def test_every_row_comes_out_once_when_a_node_stops_midway(cluster, embed_folder, tmp_path):
    import ray

    texts = [f"row {row} " + "word " * (row % 7) for row in range(FILES * ROWS_PER_FILE)]
    (tmp_path / "in").mkdir()
    for file in range(FILES):
        rows = range(file * ROWS_PER_FILE, (file + 1) * ROWS_PER_FILE)
        lines = (json.dumps({"id": row, "text": texts[row]}) + "\n" for row in rows)
        (tmp_path / "in" / f"{file}.jsonl").write_text("".join(lines))

    class Stalling(sextant.Model):
        """Finishes one batch in each process, and waits in the next until the node has been stopped."""

        def encode(self, inputs, **options):
            if getattr(self, "has_run", False):
                (tmp_path / f"waiting-{ray.get_runtime_context().get_node_id()}").touch()
                while not (tmp_path / "stopped").exists():
                    time.sleep(0.05)
            self.has_run = True
            return super().encode(inputs, **options)

    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(embed_folder, tmp_path / "in", tmp_path / "out", Stalling(RANDOM, threads=1), "text", 2)
        try:
            while not (waiting := list(tmp_path.glob("waiting-*"))):
                assert not job.done(), job.exception()
                time.sleep(0.05)
            (busy,) = (node for node in cluster.worker_nodes if waiting[0].name.endswith(node.node_id))
            cluster.remove_node(busy, allow_graceful=False)
        finally:
            (tmp_path / "stopped").touch()
        job.result()

    written = read_sorted(tmp_path / "out")
    assert written["id"] == list(range(len(texts)))
    np.testing.assert_array_equal(np.float32(written["embedding"]), sextant.Model(RANDOM).encode(texts))


def test_parquet_keeps_null_texts_and_reports_cut_ones(embed_folder, tmp_path):
    import pyarrow.parquet

    (tmp_path / "in").mkdir()
    rows = pyarrow.table({"id": [0, 1, 2], "body": ["a b", None, "a b c d e f"]})
    pyarrow.parquet.write_table(rows, tmp_path / "in" / "rows.parquet")
    model = sextant.Model(RANDOM, threads=1, max_tokens=4)
    embed_folder(tmp_path / "in", tmp_path / "out", model, "body", None)

    written = read_sorted(tmp_path / "out")
    assert written["dropped_tokens"] == [0, 0, len(model.tokenize("a b c d e f")) - 4]
    np.testing.assert_array_equal(np.float32(written["embedding"][:2]), model.encode(["a b", ""]))
    with pytest.raises(ValueError, match="already exists"):
        embed_folder(tmp_path / "in", tmp_path / "out", model, "body", None)
