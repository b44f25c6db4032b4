"""Where a model runs."""

import platform
import sys
from pathlib import Path

import psutil
import torch

from partwise.core.errors import SettingsError


def pick_device(name: str) -> torch.device:
    try:
        device = torch.device(name)
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise SettingsError(f"the device {name!r} is not available to this torch; use 'cpu'") from error
    return device


def hardware(device: torch.device) -> str:
    """One line that says what a figure was measured on."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    details = Path("/proc/cpuinfo").read_text().splitlines() if sys.platform == "linux" else []
    name = next((line.partition(": ")[2] for line in details if line.startswith("model name")), platform.machine())
    return f"{name}, {(threads := torch.get_num_threads())} thread{'s' * (threads > 1)}"


def peak_memory_gb(device: torch.device) -> float:
    """The most that this process has held so far: of the GPU's memory on a GPU, and of main memory otherwise."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e9
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e9
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e9
    # getrusage would include the peak of the process that started this one.
    status = dict(line.split(":", 1) for line in Path(f"/proc/{psutil.Process().pid}/status").read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e9
