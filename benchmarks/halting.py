"""MuSiQue with gold plans and gold step answers: what chaining finds, and what halting costs."""

import re
from functools import cache

import numpy as np

from benchmarks.corpus import Corpus, gold_found
from benchmarks.figures import Row, estimate, options, share
from lag_router import Answer, Config, Pipeline, Router

# A chain that circles asks its own steps again, in other words.
REWORDINGS = (
    "To confirm: {}", "{}, exactly?", "Check again: {}", "Any other source on {}",
    "More detail on {}", "Verify {}", "Once more: {}", "Is there anything else on {}",
)  # fmt: skip


def main() -> None:
    corpus = Corpus(options(__doc__).parse_args().data / "qa" / "musique")
    rows, search = corpus.questions, cache(corpus.search)

    def gather(row: Row, circles: int = 0, **halting: float) -> Answer:
        plan, answers = gold_plan(row, circles)
        return Pipeline(
            retriever=search,
            router=Router(Config(halting=halting)),
            planner=lambda question: plan if question == row["text"].strip() else [],
            reader=lambda question, _: answers.get(question),
        ).gather(row["text"], force="decompose")

    def cut(answers: list[Answer]) -> list[bool]:
        ran = zip(rows, answers, strict=True)
        return [at >= len(answer.steps) for row, answer in ran for at in range(len(row["steps"]))]

    def found(answers: list[Answer]) -> list[float]:
        return [gold_found(row, a.sources) for row, a in zip(rows, answers, strict=True)]

    def saved(circles: int, gamma: float) -> str:
        ran = [gather(row, circles, t_max=99, max_parallel=1, gamma=gamma) for row in rows]
        needless = [max(len(a.steps) - len(r["steps"]), 0) for r, a in zip(rows, ran, strict=True)]
        return estimate(1 - np.array(needless) / circles)

    answers = [gather(row) for row in rows]
    as_many = [search(r["text"], len(a.sources)) for r, a in zip(rows, answers, strict=True)]
    print(f"Gold passages found, n = {len(rows)}")
    print("  one search, 5 passages ", estimate([gold_found(r, search(r["text"])) for r in rows]))
    print("  one search, as many    ", estimate(list(map(gold_found, rows, as_many))))
    print("  lag-router             ", estimate(found(answers)))
    print(
        "  with no halting        ", estimate(found([gather(r, gamma=1, t_max=99) for r in rows]))
    )
    print("Needed steps cut         ", share(cut(answers)))

    print("γ, gold found, needed steps cut, needless searches saved of 4, and of 8")
    for gamma in (0.5, 0.7, 0.8, 0.9, 1.0):
        answers = [gather(row, gamma=gamma) for row in rows]
        figures = f"{np.mean(found(answers)):.3f}  {np.mean(cut(answers)):.1%}"
        print(gamma, figures, saved(4, gamma=gamma), saved(8, gamma=gamma), sep="  ")

    print("t_max gold found   needed steps cut")
    for t_max in range(1, 6):
        answers = [gather(row, t_max=t_max) for row in rows]
        print(f"{t_max:<6}{np.mean(found(answers)):<13.3f}{np.mean(cut(answers)):.1%}")


def gold_plan(row: Row, circles: int) -> tuple[list[str], dict[str, str]]:
    """Return the plan, and each step's answer by the step's text once it is filled in."""
    plan = [re.sub(r"(.+) >> (.+)", r"the \2 of \1", step).strip() for step in row["steps"]]
    answers = list(row["step_answers"])
    for at, wording in enumerate(REWORDINGS[:circles]):
        plan.append(wording.format(plan[at % len(row["steps"])]))
        answers.append(answers[at % len(row["steps"])])
    filled = [re.sub(r"#(\d)\b", lambda found: answers[int(found[1]) - 1], step) for step in plan]
    return plan, dict(zip(filled, answers, strict=True))


if __name__ == "__main__":
    main()
