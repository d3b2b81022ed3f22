"""Other back ends, several devices and several machines, all on this machine's CPU."""

import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import ehtnn
from ehtnn_exporter.environment import require_keras
from ehtnn_trainer.data import synthetic
from helpers import run_cli

require_keras("The tests")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("devices")
    synthetic.write_corpus(folder, {"eye": 40, "you": 20, "_unknown_": 12})
    return folder


def few_steps(data, folder, back_end, **runs):
    """Each run is its options and its environment. They train at the same time."""
    jobs = [(f"{folder}/{name}.npz", *run) for name, run in runs.items()]
    arguments = [sys.executable, Path(__file__).with_name("few_steps.py"), data, json.dumps(jobs)]
    process = subprocess.Popen(arguments, env=os.environ | {"KERAS_BACKEND": back_end}, process_group=0)
    try:
        assert process.wait(400) == 0
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    saved = {name: np.load(folder / f"{name}.npz") for name in runs}
    return {name: (str(arrays["device"]), arrays["weights"]) for name, arrays in saved.items()}


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    configs = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(2))
    chief, worker = (([], {"TF_CONFIG": x, "no_proxy": "127.0.0.1"}) for x in configs)
    on_one_machine = {"one": ([], {}), "two": (["two-devices"], {}), "mixed": (["mixed"], {})}
    folder = tmp_path_factory.mktemp("runs")
    return few_steps(data, folder, "tensorflow", **on_one_machine, chief=chief, worker=worker)


def test_two_logical_devices_end_where_one_does(runs):
    (one, alone), (two, together) = runs["one"], runs["two"]
    assert (one, two) == ("CPU, through tensorflow", "2 x CPU, through tensorflow")
    assert together == pytest.approx(alone, abs=2e-3)


def test_mixed_precision_ends_near_float32_and_leaves_float32_weights(runs):
    (_, alone), (_, mixed) = runs["one"], runs["mixed"]
    assert mixed.dtype == np.float32
    assert 0 < np.median(np.abs(mixed - alone)) < 5e-3


def test_two_workers_on_loopback_end_where_one_device_does(runs):
    for device, weights in (runs["chief"], runs["worker"]):
        assert device == "2 x CPU, through tensorflow"
        assert weights == pytest.approx(runs["one"][1], abs=2e-3)


def test_two_jax_devices_end_where_one_does(data, tmp_path):
    two = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    (_, alone), (device, together) = few_steps(data, tmp_path, "jax", one=([], {}), two=([], two)).values()
    assert device == "2 x CPU, through jax"
    assert together == pytest.approx(alone, abs=2e-3)


def test_a_run_that_jax_trains_is_exported_under_tensorflow(data, tmp_path):
    options = [
        "--from-scratch",
        "--steps",
        60,
        "--set",
        "width=0.25",
        "--set",
        "refit=false",
        "--tree",
        "flat",
    ]
    result = run_cli("train", data, "-o", tmp_path / "run", *options, env={"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stderr
    manifest = ehtnn.load(tmp_path / "run").manifest
    assert (manifest.provenance["device"], manifest.formats) == ("CPU, through jax", ("tflite", "onnx"))


def test_with_a_gpu_batches_are_made_side_by_side_in_order_and_never_across_a_break(monkeypatch):
    from ehtnn_trainer.training.dataloader import prefetching

    monkeypatch.setattr(prefetching, "usable_gpu", lambda: "a GPU")
    monkeypatch.setattr(prefetching, "usable_cores", lambda: 5)
    threads, breaks = set(), []

    class Slow:
        def __getitem__(self, step):
            threads.add(threading.get_ident())
            time.sleep(0.01 * (step % 3))
            return step, len(breaks)

    fed = [batch for batch, _ in prefetching.prefetch(Slow(), range(3, 30), {0, 10, 20, 40}, breaks.append)]
    assert fed == [(step, step // 10) for step in range(3, 30)]
    assert breaks == [10, 20] and len(threads) > 1
