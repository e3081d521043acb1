"""Decomposition: plan, run the steps in waves, chain their answers, and know when to stop."""

from collections.abc import Sequence
from typing import NamedTuple

from lag_router._reasoning.answer import HALTS, Event, Halt, Passage, Step, best_first
from lag_router._reasoning.plan import Task, gist, make_plan, outline
from lag_router._reasoning.plan_text import items_in
from lag_router._reasoning.replies import step_answer
from lag_router._reasoning.requests import Call, Flow, Span, Together
from lag_router._reasoning.run import DeadlineError, Run, Search, halt_for
from lag_router._reasoning.saturation import Saturation
from lag_router._text import clip


class Evidence(NamedTuple):
    searches: Sequence[Search] = ()
    steps: Sequence[Step] = ()
    halts: frozenset[Halt] = frozenset()

    @property
    def sources(self) -> tuple[Passage, ...]:
        return best_first(search.passages for search in self.searches)

    @property
    def halt(self) -> Halt:
        halts = {*self.halts, *(halt_for(s.error) for s in self.searches if s.error), "done"}
        if self.searches and not self.sources:
            halts.add("no_evidence")
        return min(halts, key=HALTS.index)


class _Outcome(NamedTuple):
    step: Step
    search: Search
    halt: Halt | None  # why it has no answer


class Decomposition:
    def __init__(self, run: Run, question: str) -> None:
        self._run = run
        self._question = question
        self._limits = run.config.halting
        self._plan: list[Task] = []
        self._steps: list[Step] = []
        self._searches: dict[str, Search] = {}
        self._halts: set[Halt] = set()

    def gather(self, own: Search | None = None, sources: tuple[str, ...] = ()) -> Flow[Evidence]:
        """The question is searched too, since a small model's plan alone does worse than none."""
        planning = self._make_plan(self._question, level=1)
        if own is None:
            self._plan, own = yield Together([planning, self._run.search(self._question, sources)])
        else:
            self._plan = yield from planning
        self._searches[gist(self._question)] = own
        if self._plan:
            yield Event("plan", outline(self._plan))
            yield from self._run_waves()
        else:
            self._run.flags.add("no_plan")
        return Evidence(list(self._searches.values()), self._steps, frozenset(self._halts))

    def _run_waves(self) -> Flow[None]:
        saturation = Saturation(self._run)
        while wave := (yield from self._next_wave()):
            distinct = {gist(task.question): task.question for task in wave}
            flows = [self._traced(question) for question in distinct.values()]
            outcomes = dict(zip(distinct, (yield Together(flows)), strict=True))
            for key, outcome in outcomes.items():
                self._searches[key] = outcome.search
                self._steps.append(outcome.step)
                yield Event("step", outcome.step)
            for task in wave:
                self._record(task, outcomes[gist(task.question)])
            yield from self._merge_split_steps()

            if all(task.answer for task in self._plan):
                return
            found = [passage for outcome in outcomes.values() for passage in outcome.step.passages]
            if (yield from saturation.add_wave(found)):
                self._halts.add("saturated")
            if self._halts & {"saturated", "deadline"} or self._is_stuck():
                return

    def _next_wave(self) -> Flow[list[Task]]:
        while True:
            ready = [task for task in self._plan if task.is_ready]
            slots = self._limits.t_max - len(self._steps)
            if ready and not slots:
                self._halts.add("t_max")
            wave = ready[: min(slots, self._limits.max_parallel)]
            fresh = [task for task in wave if not task.considered]
            if not fresh or not self._spare_slots():
                return wave
            plans = yield Together([self._plan_if_loaded(task) for task in fresh])
            for task, children in zip(fresh, plans, strict=True):
                self._split(task, children)

    def _is_stuck(self) -> bool:
        """No search has found anything, or a step that others need has no answer."""
        needed = (need for task in self._plan for need in task.needs)
        return not any(search.passages for search in self._searches.values()) or any(
            need.step and not need.answer for need in needed
        )

    def _record(self, task: Task, outcome: _Outcome) -> None:
        task.step = outcome.step
        if outcome.halt:
            self._halts.add(outcome.halt)

    def _traced(self, question: str) -> Flow[_Outcome]:
        outcome: _Outcome = yield Span(question, self._search_and_read(question))
        return outcome

    def _search_and_read(self, question: str) -> Flow[_Outcome]:
        search = self._searches.get(gist(question)) or (yield from self._run.search(question))
        return (yield from self._read(question, search))

    def _read(self, question: str, search: Search) -> Flow[_Outcome]:
        run, answer = self._run, None
        halt: Halt = "unanswerable"
        try:
            if not search.passages:
                halt = halt_for(search.error) if search.error else "no_evidence"
            elif run.has("reader"):
                said = yield from run.call("reader", question, search.passages)
                answer = None if said is None else clip(str(said), run.config.budget.query) or None
            elif run.has("read"):
                prompt = run.prompts.about("read", question, search.passages)
                answer = step_answer((yield from run.chat("read", prompt)))
        except Exception as error:
            run.note("reader", error, "its step has no answer")
            halt = halt_for(error)
        step = Step(question, answer, search.passages, search.sources)
        return _Outcome(step, search, None if answer else halt)

    def _make_plan(self, question: str, level: int) -> Flow[list[Task]]:
        run, question = self._run, clip(question, self._run.config.budget.message)
        try:
            if run.has("planner"):
                plan = yield from run.call("planner", question)
                return make_plan(items_in(plan), question, (), level)
            if run.has("plan"):
                plan = yield from run.chat("plan", run.prompts.about("plan", question))
                return make_plan(
                    items_in(plan), question, run.prompts.example_steps(question), level
                )
        except Exception as error:
            run.note("planner", error, "the question is searched as it is")
            if isinstance(error, DeadlineError):
                self._halts.add("deadline")
        return []

    def _spare_slots(self) -> int:
        """What t_max has left after the whole plan."""
        return max(self._limits.t_max - sum(not task.children for task in self._plan), 0)

    def _plan_if_loaded(self, task: Task) -> Flow[list[Task]]:
        complexity = yield Call("score", (task.question,))
        if complexity.total <= self._run.config.schedule(task.level):
            return []
        return (yield from self._make_plan(task.question, task.level + 1))

    def _split(self, task: Task, children: list[Task]) -> None:
        task.considered = True
        known = {gist(each.question) for each in self._plan} | self._searches.keys()
        repeats = any(gist(child.question) in known for child in children)
        if 2 <= len(children) <= self._spare_slots() + 1 and not repeats:
            task.children = children
            position = self._plan.index(task)
            self._plan[position:position] = children

    def _merge_split_steps(self) -> Flow[None]:
        """A chain ends in its answer. Parts that stand side by side have to be read together."""
        for task in self._plan:
            if task.children and task.is_ready:
                *others, last = task.children
                if all(
                    any(other in child.waits_for for child in task.children) for other in others
                ):
                    task.step = last.step
                else:
                    passages = best_first(c.step.passages for c in task.children if c.step)
                    self._record(task, (yield from self._read(task.question, Search(passages))))
