"""A plan's steps and what they depend on, repaired so that it can always be run."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from lag_router._english.references import OwnNumbers, loose_reference, split_at_references
from lag_router._reasoning.answer import Step
from lag_router._reasoning.replies import Item


@dataclass(eq=False)
class Task:
    """A step that is still to run. Its text is in parts, so an answer is never parsed again."""

    parts: list["str | Task"]
    level: int
    considered: bool = False  # for splitting
    children: list["Task"] = field(default_factory=list)  # what it was split into
    hint: "Task | None" = None  # a step that "it" may mean: waited for, but not needed
    step: Step | None = None

    @property
    def needs(self) -> list["Task"]:
        return [part for part in self.parts if isinstance(part, Task)] + self.children

    @property
    def waits_for(self) -> list["Task"]:
        return [*self.needs, self.hint] if self.hint else self.needs

    @property
    def answer(self) -> str | None:
        return self.step.answer if self.step else None

    @property
    def is_ready(self) -> bool:
        waited = all(task.step for task in self.waits_for)
        return self.step is None and waited and all(task.answer for task in self.needs)

    @property
    def question(self) -> str:
        text = "".join(p if isinstance(p, str) else p.answer or "…" for p in self.parts)
        return f"{text} ({self.hint.answer})" if self.hint and self.hint.answer else text


def normalised(question: str) -> str:
    """Equal for questions that differ only in case, spacing or closing punctuation."""
    return " ".join(question.lower().split()).rstrip("?.! ")


def make_plan(
    items: Sequence[Item], question: str, examples: Collection[str], level: int
) -> list[Task]:
    """`examples` holds the prompt's own steps, normalised, which small models echo."""
    tasks = [Task([], level) for _ in items]
    _link(tasks, items, question)
    real = [
        task
        for task, item in zip(tasks, items, strict=True)
        if normalised(item.text) not in examples
    ]
    plan = _without_repeats(_runnable(real))
    # The question itself is searched anyway, so it is a step only if another needs its answer.
    needed = {need for task in plan for need in task.waits_for}
    return [
        task for task in plan if task in needed or normalised(task.question) != normalised(question)
    ]


def outline(plan: Sequence[Task]) -> tuple[str, ...]:
    """The plan as text again, with "#n" for the answers that it waits for."""
    return tuple(
        "".join(p if isinstance(p, str) else f"#{plan.index(p) + 1}" for p in task.parts)
        for task in plan
    )


def _link(tasks: list[Task], items: Sequence[Item], question: str) -> None:
    """Give each task its text, with its references turned into the tasks that they mean."""
    numbered = [(item.number, task) for item, task in zip(items, tasks, strict=True)]
    own = OwnNumbers.of(question)
    written = [list(split_at_references(item.text, own, len(items))) for item in items]
    standalone = [task for task, parts in zip(tasks, written, strict=True) if len(parts) == 1]
    last_words = None
    for position, (task, parts, item) in enumerate(zip(tasks, written, items, strict=True)):
        # A reference that leads nowhere most likely means the step before, or else the first that
        # stands alone. With neither it means itself, and is dropped as a cycle.
        likely = tasks[position - 1] if position else next(iter(standalone), task)
        # Where the numbering starts again, a number means the latest step to have had it.
        by_number = dict(numbered) | dict(numbered[: position + 1])
        targets = (part if isinstance(part, str) else by_number.get(part, task) for part in parts)
        task.parts = [likely if target is task else target for target in targets]

        loose = None
        if position and len(parts) == 1 and normalised(item.text) != normalised(question):
            loose = loose_reference(item.text, items[position - 1].text, question)
        if loose:
            # Two steps in a row that say "she" mean the same person.
            meant = likely.waits_for[0] if loose.words == last_words else likely
            if loose.certain:
                task.parts = [loose.before, meant, loose.after]
            else:
                task.hint = meant
        last_words = loose and loose.words


def _runnable(tasks: list[Task]) -> list[Task]:
    """Put each step after those it needs. One in a cycle, or behind a dropped step, is dropped."""
    ordered: dict[Task, None] = {}
    while ready := next(
        (t for t in tasks if t not in ordered and all(need in ordered for need in t.waits_for)),
        None,
    ):
        ordered[ready] = None
    return list(ordered)


def _without_repeats(tasks: list[Task]) -> list[Task]:
    unique: dict[object, Task] = {}
    stands_for: dict[Task, Task] = {}
    for task in tasks:
        task.parts = [part if isinstance(part, str) else stands_for[part] for part in task.parts]
        task.hint = task.hint and stands_for[task.hint]
        stands_for[task] = unique.setdefault((normalised(task.question), *task.waits_for), task)
    return list(unique.values())
