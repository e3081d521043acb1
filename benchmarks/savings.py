"""The LLM calls and the cost of 1,000 messages, as `eval --price` works them out."""

import warnings

from benchmarks.figures import Row, options, read_rows
from lag_router import Config, Router, tuning

SETS = ("workplace", "turns", "mtrag", "people")
# One model for everything, so that none of the saving comes from a cheaper one.
PRICES = dict.fromkeys(("cheap", "capable"), (1, 4))
# Each way's settings, and its name in the report.
WAYS = {
    "An LLM routes, rewrites follow-ups and plans": ({"rewrite": True}, "llm_router"),
    "lag-router": ({}, "lag_router"),
    "lag-router with one_call": ({"one_call": True}, "lag_router"),
    "No router, and one search for every message": ({}, "always_retrieve"),
}


def main() -> None:
    folder = options(__doc__).parse_args().data / "test"
    warnings.simplefilter("ignore")
    for name in SETS:
        rows = [
            {"text": row["text"], "history": row.get("history")}
            for row in read_rows(folder / f"{name}.jsonl")
        ]
        print(f"{name}, n = {len(rows)}")
        for way, (reasoning, key) in WAYS.items():
            print(f"  {way:<48}{bill(rows, Router(Config(reasoning=reasoning)), key)}", flush=True)


def bill(rows: list[Row], router: Router, key: str) -> str:
    report = tuning.evaluate(rows, router, prices=PRICES)
    calls = report.llm_calls + report.llm_calls_saved.get(key, 0)
    return f"{1000 * calls / report.rows:5,.0f} calls, cost {report.cost[key]:.2f}"


if __name__ == "__main__":
    main()
