"""The engine inside someone else's process."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support import RANDOM, run_python

import sextant

TEXTS = [f"text {row} " + "word " * (row % 50) for row in range(400)]


def test_eight_threads_give_the_serial_results_after_the_loading_thread_has_ended(model):
    with ThreadPoolExecutor(1) as loader:
        shared = loader.submit(sextant.Model, RANDOM).result()
    with ThreadPoolExecutor(8) as threads:
        np.testing.assert_array_equal(list(threads.map(shared.encode, TEXTS)), model.encode(TEXTS))


def test_the_default_thread_count_follows_affinity_and_an_explicit_one_wins():
    code = """
        import os, sextant
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(sextant.Model(RANDOM).info.threads, sextant.Model(RANDOM, threads=3).info.threads)
    """
    assert run_python(code) == "1 3"


def test_omp_num_threads_caps_the_default_alone():
    code = "import sextant; print(sextant.Model(RANDOM).info.threads, sextant.Model(RANDOM, threads=2).info.threads)"
    assert run_python(code, OMP_NUM_THREADS="1") == "1 2"


@pytest.mark.parametrize("variables", [{"OMP_PROC_BIND": "true"}, {"OMP_PLACES": "threads"}])
def test_binding_keeps_all_the_threads_and_the_hosts_affinity(variables):
    code = """
        import os, threading
        before = os.sched_getaffinity(0)
        import sextant
        def call():
            model = sextant.Model(RANDOM)
            model.encode(["a cat"] * 50)
            print(model.info.threads, os.sched_getaffinity(0) == before)
        call()
        threading.Thread(target=call).start()
    """
    assert run_python(code, **variables) == run_python(code)
    assert run_python(code).endswith("True")


@pytest.mark.parametrize("runs_first", [False, True])
def test_load_run_fork_run(runs_first):
    code = f"""
        import multiprocessing, warnings, sextant
        warnings.simplefilter("ignore", DeprecationWarning)  # Python's own, about fork beside NumPy's threads
        model = sextant.Model(RANDOM, threads=2)
        def run(_=None): return model.encode(["word " * 50] * 100).tobytes()
        if {runs_first}: run()
        with multiprocessing.get_context("fork").Pool(2) as children:
            print(children.map(run, range(4)) == [run()] * 4)
    """
    assert run_python(code) == "True"


def test_an_idle_model_uses_no_cpu():
    code = """
        import time, sextant
        model = sextant.Model(RANDOM, threads=2)
        model.encode(["word " * 50] * 100)
        before = time.process_time()
        time.sleep(2)
        print((time.process_time() - before) / 2)
    """
    assert float(run_python(code, OPENBLAS_NUM_THREADS="1")) < 0.01  # NumPy's own threads spin after its import


@pytest.mark.parametrize("callers", [1, 4])
def test_memory_stays_flat_over_calls_of_random_lengths(callers):
    code = f"""
        import random, sextant
        from concurrent.futures import ThreadPoolExecutor
        model = sextant.Model("random:layers=1,width=32,heads=2", threads={callers})
        model.encode(["a " * 128] * 2000)  # each thread's workspace takes a huge page when it is first used
        def work(calls):
            for _ in range(calls): model.encode("a " * random.randint(1, 128))
        def resident_after(calls):
            list(threads.map(work, [calls // {callers}] * {callers}))
            with open("/proc/self/statm") as pages: return int(pages.read().split()[1])
        with ThreadPoolExecutor({callers}) as threads:
            first = resident_after(2000)
            print(resident_after(18000) / first)
    """
    assert float(run_python(code, OMP_WAIT_POLICY="passive")) < 1.05


def test_python_exits_cleanly_while_daemon_threads_are_at_work():
    code = """
        import threading, time, sextant
        model = sextant.Model(RANDOM)
        def work(count):
            while True: model.encode(["word " * 20] * count)
        for count in 1, 1, 20000: threading.Thread(target=work, args=[count], daemon=True).start()
        time.sleep(0.3)
        print("done")
    """
    assert run_python(code) == "done"


def test_an_unfinished_stream_does_not_hold_up_the_exit():
    code = """
        import sextant
        model = sextant.Model("random:causal=1,layers=24,width=256,heads=4", positional="none", max_tokens=30000)
        stream = model.stream("a cat", max_new_tokens=29000)  # far longer than run_python waits
        print(bool(next(stream)))
    """
    assert run_python(code) == "True"


@pytest.fixture(scope="module")
def host(tmp_path_factory):
    library = tmp_path_factory.mktemp("host") / "host.so"
    source = Path(__file__).with_name("host.cpp")
    subprocess.run(["g++", "-shared", "-fPIC", "-fopenmp", source, "-o", library], check=True)
    return library


@pytest.mark.parametrize("scope", ["RTLD_LOCAL", "RTLD_GLOBAL"])
@pytest.mark.parametrize("order", ["host numpy sextant", "sextant host"])
def test_beside_a_hosts_openmp_and_the_systems_libstdcxx(host, order, scope):
    code = f"""
        import ctypes, sys
        for name in "{order}".split():
            if name != "host":
                __import__(name)
                continue
            ctypes.CDLL(sys.argv[2])
            host = ctypes.CDLL(sys.argv[1], ctypes.{scope})
            host.set_threads(3)
        import numpy, sextant
        host.write_and_read.restype, host.write_and_read.argtypes = ctypes.c_double, [ctypes.c_double]
        before = host.count_threads()
        vectors = sextant.Model(RANDOM, threads=2).encode(["word " * 50] * 100)
        print(before, host.count_threads(), host.write_and_read(2.5), vectors[7, 7].item())
    """
    systems = subprocess.check_output(["g++", "-print-file-name=libstdc++.so.6"], text=True).strip()
    assert run_python(code, host, systems) == f"3 3 2.5 {sextant.Model(RANDOM).encode('word ' * 50)[7].item()}"


@pytest.mark.skipif("SEXTANT_TORCH_PYTHON" not in os.environ, reason="SEXTANT_TORCH_PYTHON names no interpreter")
@pytest.mark.parametrize("order", ["torch, sextant", "sextant, torch"])
def test_beside_pytorch(model, order, tmp_path):
    code = f"""
        import {order}
        torch.set_num_threads(3)
        model, ones = sextant.Model(RANDOM, threads=2), torch.ones(300, 300)
        for _ in range(2):
            total, vectors = (ones @ ones).double().sum().item(), model.encode(["word " * 50] * 100)
        print(torch.get_num_threads(), total, vectors[7, 7].item())
    """
    (tmp_path / "sextant").symlink_to(Path(sextant.__file__).parent)
    printed = run_python(code, python=os.environ["SEXTANT_TORCH_PYTHON"], PYTHONPATH=str(tmp_path))
    assert printed == f"3 27000000.0 {model.encode('word ' * 50)[7].item()}"
