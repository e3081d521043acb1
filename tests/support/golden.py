"""The recorded traces."""

import json

from places import DATA

GOLDEN = DATA / "golden.jsonl"
# Processors round floats differently, which can tip an INT8 activation to its neighbour.
INT8_TOLERANCE = {"scope": 0.02, "depth": 0.1, "ambiguity": 0.1}


def read():
    return [json.loads(line) for line in GOLDEN.read_text("utf-8").splitlines()]
