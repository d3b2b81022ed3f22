"""What training runs on. Only this module and `distribution` know one Keras back end from another."""

import logging
import os
import shutil
import subprocess
import sys
from importlib import import_module

import keras

from ehtnn_trainer.training.distribution import choose_devices

log = logging.getLogger("ehtnn.trainer")


def start_device(seed: int) -> str:
    """Make training repeatable, and name the device that it will use."""
    count = choose_devices().count
    keras.utils.set_random_seed(seed)
    backend = keras.backend.backend()
    if backend == "tensorflow":
        tensorflow = import_module("tensorflow")
        tensorflow.config.experimental.enable_op_determinism()
        tensorflow.get_logger().setLevel(logging.ERROR)
    usable, present = usable_gpu(), _present_gpu()
    if present and not usable:
        log.warning(
            "This machine has a GPU (%s), but %s cannot use it, so training runs on the CPU. %s",
            present,
            backend,
            _cuda_advice(backend),
        )
    device = f"{f'{count} x ' * (count > 1)}{usable or 'CPU'}, through {backend}"
    log.info("The device is %s.", device)
    return device


def _cuda_advice(backend: str) -> str:
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "CUDA_VISIBLE_DEVICES hides it."
    if backend == "torch":
        return "Install a CUDA build of PyTorch."
    if sys.platform != "linux":
        return "Its CUDA builds are for Linux alone, so on Windows train under WSL 2."
    if backend == "jax":
        return 'Run: pip install "jax[cuda12]"'
    return 'In the ehtnn folder, run: pip install ".[gpu]"'


def usable_gpu() -> str | None:
    """The name of the first GPU that the Keras back end can use, if there is one."""
    backend = keras.backend.backend()
    library = import_module(backend)
    if backend == "tensorflow":
        for gpu in library.config.get_visible_devices("GPU"):
            return library.config.experimental.get_device_details(gpu).get("device_name", "GPU")
    elif backend == "jax" and library.default_backend() != "cpu":
        return library.devices()[0].device_kind
    elif backend == "torch" and library.cuda.is_available():
        return library.cuda.get_device_name()
    return None


def _present_gpu() -> str | None:
    """What the NVIDIA driver sees, whether or not the CUDA libraries are installed."""
    tool = shutil.which("nvidia-smi")
    if tool is None:
        return None
    try:
        command = [tool, "--query-gpu=name", "--format=csv,noheader"]
        names = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    return names.partition("\n")[0].strip() or None
