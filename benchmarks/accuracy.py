"""How often each shipped model takes the labelled route on data that it was not fitted to."""

from pathlib import Path

from sklearn.metrics import confusion_matrix, f1_score

from benchmarks.figures import Row, estimate, options, read_rows, share
from lag_router import ROUTES, Config, Router

SEARCHES = ("retrieve", "decompose")


def main() -> None:
    folder = options(__doc__).parse_args().data / "test"
    for preset in ("default", "fast"):
        print(f"\nThe {preset} preset")
        report(Router(Config.preset(preset)), folder)


def report(router: Router, folder: Path) -> None:
    def routed(name: str) -> list[Row]:
        return routed_by(router, folder / f"{name}.jsonl")

    workplace = routed("workplace")
    alone = [row for row in workplace if not row.get("history")]
    follow_ups = [row for row in routed("mtrag") if row.get("history")]
    figures = {
        "workplace, macro-F1": stated_f1(alone),
        "workplace, look-ups sent to direct": sent(alone, SEARCHES, ("direct",)),
        "workplace, clear messages sent to clarify": sent(alone, ROUTES[:3], ("clarify",)),
        "workplace with history, right": share(
            [row["chosen"] == row["route"] for row in workplace if row.get("history")]
        ),
        "mintaka, macro-F1": stated_f1(routed("mintaka")),
        "hint3, look-ups sent to direct": sent(routed("hint3"), SEARCHES, ("direct",)),
        "hint3, look-ups sent to clarify": sent(routed("hint3"), SEARCHES, ("clarify",)),
        "mtrag, follow-ups not searched": sent(follow_ups, SEARCHES, ("direct", "clarify")),
        "mtrag, has a rewrite: flagged": flagged(follow_ups, rewritten=True),
        "mtrag, has none: flagged": flagged(follow_ups, rewritten=False),
        "xquad, other languages not searched": sent(routed("xquad"), ROUTES, ("direct", "clarify")),
        "ambignq, ambiguous sent to clarify": sent(routed("ambignq"), ("clarify",), ("clarify",)),
        "clamber, ambiguous sent to clarify": sent(routed("clamber"), ("clarify",), ("clarify",)),
    }
    for name, figure in figures.items():
        print(f"{name:<45}{figure}")
    print(f"\nworkplace: labels down and choices across, in the order {', '.join(ROUTES)}")
    print(
        confusion_matrix([r["route"] for r in alone], [r["chosen"] for r in alone], labels=ROUTES)
    )


def routed_by(router: Router, path: Path) -> list[Row]:
    """The labelled rows, each with the route chosen and the whole decision."""
    rows = [row for row in read_rows(path) if row["route"]]
    decisions = router.route_batch([r["text"] for r in rows], [r.get("history") for r in rows])
    return [
        row | {"chosen": d.route, "decision": d} for row, d in zip(rows, decisions, strict=True)
    ]


def macro_f1(rows: list[Row]) -> float:
    wanted, chosen = ([row[key] for row in rows] for key in ("route", "chosen"))
    return f1_score(wanted, chosen, labels=sorted(set(wanted)), average="macro")


def stated_f1(rows: list[Row]) -> str:
    wanted, chosen = ([ROUTES.index(row[key]) for row in rows] for key in ("route", "chosen"))
    classes = sorted(set(wanted))
    figure = estimate(
        wanted, chosen, statistic=lambda a, b: f1_score(a, b, labels=classes, average="macro")
    )
    return f"{figure}, n = {len(rows)}"


def flagged(rows: list[Row], rewritten: bool) -> str:
    kept = [row for row in rows if (row.get("rewrite", row["text"]) != row["text"]) == rewritten]
    return share([bool({"follow_up", "clarified"} & set(row["decision"].flags)) for row in kept])


def sent(rows: list[Row], labelled: tuple[str, ...], to: tuple[str, ...]) -> str:
    return share([row["chosen"] in to for row in rows if row["route"] in labelled])


if __name__ == "__main__":
    main()
