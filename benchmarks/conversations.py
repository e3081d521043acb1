"""Later turns, people's own messages, wrapped messages, confidence and difficulty."""

from pathlib import Path

from sklearn.metrics import roc_auc_score

from benchmarks.accuracy import SEARCHES, routed_by, sent, stated_f1
from benchmarks.figures import Row, options, read_rows, share
from benchmarks.signals import calibration_error
from lag_router import Config, Router

WRAPPERS = (
    "[Wed 2026-09-02 14:03 UTC] {}",
    "Sep 2, 2026 2:03 PM - {}",
    "<@W012A3CDE> {}",
    "@Support Bot {}",
    "<app_state>\nscreen: settings\nsigned in: yes\n</app_state>\n\n{}",
    "{}\n\n(Context: the user is on the mobile app, in Ireland.)",
    "{}\n\nMany thanks\nLena Hartmann\nOffice Manager, Birchwood Dental\n020 7946 0321",
    "{}\n\nSent from my Galaxy",
)


def main() -> None:
    folder = options(__doc__).parse_args().data / "test"
    for preset in ("default", "fast"):
        print(f"\nThe {preset} preset")
        for name, figure in figures(Router(Config.preset(preset)), folder).items():
            print(f"{name:<48}{figure}")
    print()
    report_difficulty(Router(), read_rows(folder / "difficulty.jsonl"))


def figures(router: Router, folder: Path) -> dict[str, str]:
    turns, people, workplace = (
        routed_by(router, folder / f"{name}.jsonl") for name in ("turns", "people", "workplace")
    )
    alone = [row for row in workplace if not row.get("history")]
    judged = [row for row in people if row["decision"].confidence is not None]
    judged.sort(key=lambda row: -row["decision"].confidence)
    return {
        "turns, macro-F1": stated_f1(turns),
        "turns, look-ups sent to direct": sent(turns, SEARCHES, ("direct",)),
        "turns, the query holds all that it needs": share(
            [all(held(row, "needs")) for row in turns if row.get("needs")]
        ),
        "turns, it holds nothing to avoid": share(
            [not any(held(row, "avoid")) for row in turns if row.get("avoid")]
        ),
        "people, macro-F1": stated_f1(people),
        "people, look-ups sent to direct": sent(people, SEARCHES, ("direct",)),
        "people, right among the more confident half": share(rights(judged[: len(judged) // 2])),
        "people, calibration error": miscalibration(people),
        "workplace, calibration error": miscalibration(workplace),
        "workplace, the same route inside a wrapper": share(
            [
                router.route(wrapper.format(row["text"])).route == row["chosen"]
                for wrapper in WRAPPERS
                for row in alone
            ]
        ),
    }


def held(row: Row, field: str) -> list[bool]:
    query = row["decision"].query.casefold()
    return [word in query for piece in row[field] for word in piece.casefold().split()]


def rights(rows: list[Row]) -> list[bool]:
    return [row["chosen"] == row["route"] for row in rows]


def miscalibration(rows: list[Row]) -> str:
    rows = [row for row in rows if row["decision"].confidence is not None]
    error = calibration_error(rights(rows), [row["decision"].confidence for row in rows])
    return f"{error:.3f}, n = {len(rows)}"


def report_difficulty(router: Router, rows: list[Row]) -> None:
    decisions = router.route_batch(row["text"] for row in rows)
    given = [router.settings_for(decision).model for decision in decisions]
    for model in ("capable", "cheap"):
        got = [
            each == model for each, row in zip(given, rows, strict=True) if row["model"] == model
        ]
        print(f"difficulty, {model} rows given that model: {share(got)}")
    is_hard = [row["model"] == "capable" for row in rows]
    for name, scores in {
        "difficulty": [decision.difficulty or 0 for decision in decisions],
        "length alone": [len(row["text"]) for row in rows],
    }.items():
        print(f"AUC of {name}: {roc_auc_score(is_hard, scores):.2f}")


if __name__ == "__main__":
    main()
