"""Where the labelling models and the cut-out's networks run: on a GPU if there is one."""

import os

import torch

from segment.learning.networks.optimiser import low_precision

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
CORES = os.cpu_count() or 1


def half_precision() -> torch.autocast:
    return low_precision(torch.device(DEVICE))
