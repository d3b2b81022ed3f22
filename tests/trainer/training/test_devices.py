"""Other back ends, several devices and several machines, all on this machine's CPU."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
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


def few_steps(data, folder, *runs):
    """Each run is its options and its environment. They train at the same time."""
    script, outputs = (
        Path(__file__).with_name("few_steps.py"),
        [folder / f"{i}.npz" for i in range(len(runs))],
    )
    processes = [
        subprocess.Popen([sys.executable, script, data, output, *options], env=os.environ | env)
        for output, (options, env) in zip(outputs, runs, strict=True)
    ]
    try:
        assert [process.wait(240) for process in processes] == [0] * len(runs)
    finally:
        for process in processes:
            process.kill()
    return [(str(saved["device"]), saved["weights"]) for saved in map(np.load, outputs)]


@pytest.fixture(scope="module")
def on_one_machine(data, tmp_path_factory):
    return few_steps(data, tmp_path_factory.mktemp("one"), ([], {}), (["two-devices"], {}), (["mixed"], {}))


def test_two_logical_devices_end_where_one_does(on_one_machine):
    (one, alone), (two, together), _ = on_one_machine
    assert (one, two) == ("CPU, through tensorflow", "2 x CPU, through tensorflow")
    assert together == pytest.approx(alone, abs=2e-3)


def test_mixed_precision_ends_near_float32_and_leaves_float32_weights(on_one_machine):
    (_, alone), _, (_, mixed) = on_one_machine
    assert mixed.dtype == np.float32
    assert 0 < np.median(np.abs(mixed - alone)) < 5e-3


def test_two_workers_on_loopback_end_where_one_device_does(data, on_one_machine, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    configs = (json.dumps({"cluster": cluster, "task": {"type": "worker", "index": i}}) for i in range(2))
    for device, weights in few_steps(
        data, tmp_path, *(([], {"TF_CONFIG": x, "no_proxy": "127.0.0.1"}) for x in configs)
    ):
        assert device == "2 x CPU, through tensorflow"
        assert weights == pytest.approx(on_one_machine[0][1], abs=2e-3)


def test_two_jax_devices_end_where_one_does(data, tmp_path):
    jax, two = {"KERAS_BACKEND": "jax"}, {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    (_, alone), (device, together) = few_steps(data, tmp_path, ([], jax), ([], jax | two))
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
