"""`Trainer` takes the whole process for its own. A library call has to give it back."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from accelerate.state import AcceleratorState, GradientState, PartialState


@contextmanager
def isolated() -> Iterator[None]:
    """Restores the random generators, the current GPU, and the state that every `Accelerator` shares."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    shared = [kind._shared_state for kind in (PartialState, AcceleratorState, GradientState)]
    before = [dict(state) for state in shared]
    GradientState._shared_state.clear()  # Or the trainer would add its data loaders to the caller's list.
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    devices = range(torch.accelerator.device_count() if accelerator else 0)
    current = torch.accelerator.current_device_index() if len(devices) > 1 else None
    try:
        with torch.random.fork_rng(devices, device_type=accelerator.type if accelerator else "cuda"):
            yield
    finally:
        if current is not None:
            torch.accelerator.set_device_index(current)
        random.setstate(python_state)
        np.random.set_state(numpy_state)
        for state, saved in zip(shared, before, strict=True):
            state.clear()
            state.update(saved)
