from importlib.util import find_spec

# Looking for doctests imports each module, and these need the extra "train".
NEED_TORCH = ["segment/learning/networks", "segment/learning/objects"]
collect_ignore = [] if find_spec("torch") else NEED_TORCH
