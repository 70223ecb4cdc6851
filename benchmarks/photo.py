"""The default call on a photo, warm, beside scikit-image's `slic` and `cut_normalized`."""

import numpy as np

import segment
from benchmarks.quality import cut_normalized
from benchmarks.tools import arguments, load, table, timed, val_paths

PHOTOS = 30

if __name__ == "__main__":
    photos = [load(path) for path in val_paths(arguments(__doc__).parse_args().data)[:PHOTOS]]
    seconds = []
    for method in (segment.ncut, cut_normalized):
        method(photos[0])
        seconds.append(np.mean([timed(method, photo)[1] for photo in photos]))
    table(["Our seconds", "The peer's", "Ratio"], [[*seconds, seconds[1] / seconds[0]]])
