"""Recorded traces. After a deliberate change, `./scripts/test --renew` rewrites them."""

import json

import pytest

from golden import GOLDEN, INT8_TOLERANCE, read
from lag_router._types import Signals


def record(router, text):
    trace = router.scorer.trace(text).to_dict()
    kept = {key: trace[key] for key in ("raw", "complexity", "flags", "cues")}
    tokens = " ".join(trace["tokens"])
    return {"text": text, "route": router.route(text).route, **kept, "tokens": tokens}


@pytest.fixture(scope="module")
def recorded(request, router):
    if request.config.getoption("--renew"):
        lines = [json.dumps(record(router, row["text"]), ensure_ascii=False) for row in read()]
        GOLDEN.write_text("\n".join(lines) + "\n", "utf-8")
    return {row["text"]: row for row in read()}


@pytest.mark.parametrize("text", [row["text"] for row in read()], ids=lambda text: text[:40])
def test_the_trace_is_as_recorded(router, recorded, text):
    then, now = recorded[text], record(router, text)
    for key in ("route", "flags", "cues", "tokens"):
        assert now[key] == then[key]
    for signal, tolerance in INT8_TOLERANCE.items():
        assert now["raw"][signal] == pytest.approx(then["raw"][signal], abs=tolerance)
    for trace in (then, now):
        arithmetic = router.config._weigh(Signals(**trace["raw"])).model_dump()
        assert arithmetic == pytest.approx(trace["complexity"], abs=1e-5, rel=1e-4)
