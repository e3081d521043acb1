"""Several look-ups: `Steps` takes them and knows when to stop, and `Plan` chooses with an LLM."""

from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from lag_router._calls import OverloadedError
from lag_router._reasoning.answer import Event, Halt, Passage, Step, best_first
from lag_router._reasoning.evidence import Evidence, Saturation, Search, halt_for, search_for
from lag_router._reasoning.plan import Task, make_plan, normalised, outline
from lag_router._reasoning.replies import items_in, step_answer
from lag_router._reasoning.run import DeadlineError, Run
from lag_router._reasoning.services import Flow, Inside, Together
from lag_router._text import clip
from lag_router._thinking import without_thinking


class _Outcome(NamedTuple):
    step: Step
    search: Search
    halt: Halt | None  # why it has no answer


class Steps:
    """Takes steps in waves, within t_max, γ and the deadline, whoever thought of them."""

    def __init__(self, run: Run) -> None:
        self.searches: dict[str, Search] = {}  # by their normalised queries
        self.halts: set[Halt] = set()
        self._run = run
        self._taken: list[Step] = []
        self._saturation = Saturation(run)

    @property
    def evidence(self) -> Evidence:
        return Evidence(list(self.searches.values()), self._taken, frozenset(self.halts))

    def room_for(self, wanted: int) -> int:
        """How many of that many steps the next wave may hold."""
        limits = self._run.config.halting
        left = limits.t_max - len(self._taken)
        if wanted and not left:
            self.halts.add("t_max")
        return min(wanted, left, limits.max_parallel)

    def take(self, questions: Sequence[str]) -> Flow[list[Step]]:
        """Search and read for each, side by side. One that is asked twice is taken once."""
        distinct = {normalised(question): question for question in questions}
        taken = yield from self._wave([(q, self._search_and_read(q)) for q in distinct.values()])
        steps = dict(zip(distinct, taken, strict=True))
        return [steps[normalised(question)] for question in questions]

    def hop(self, hops: Sequence[tuple[str, Passage | None]]) -> Flow[list[Step]]:
        """Only search, side by side. Each query comes with the passage that led to it."""
        return self._wave([(query, self._hop(query, led_from)) for query, led_from in hops])

    def read_together(self, question: str, parts: Iterable[Step]) -> Flow[Step]:
        passages = best_first(step.passages for step in parts)
        return self._noted((yield from self._read(question, Search(passages))))

    def must_stop_after(self, wave: Sequence[Step]) -> Flow[bool]:
        """It found nothing new, or the time is up, or no search at all has found anything."""
        if (yield from self._saturation.add_wave([p for step in wave for p in step.passages])):
            self.halts.add("saturated")
        has_found = any(search.passages for search in self.searches.values())
        return bool(self.halts & {"saturated", "deadline"}) or not has_found

    def _noted(self, outcome: _Outcome) -> Step:
        if outcome.halt:
            self.halts.add(outcome.halt)
        return outcome.step

    def _wave(self, work: Sequence[tuple[str, Flow[_Outcome]]]) -> Flow[list[Step]]:
        outcomes: list[_Outcome] = yield Together([self._traced(*each) for each in work])
        for outcome in outcomes:
            self.searches[normalised(outcome.step.question)] = outcome.search
            self._taken.append(self._noted(outcome))
            yield Event("step", outcome.step)
        return [outcome.step for outcome in outcomes]

    def _traced(self, question: str, flow: Flow[_Outcome]) -> Flow[_Outcome]:
        span = self._run.services.span
        return (yield Inside(partial(span, question), flow)) if span else (yield from flow)

    def _search_and_read(self, question: str) -> Flow[_Outcome]:
        return (yield from self._read(question, (yield from self._search(question))))

    def _hop(self, query: str, led_from: Passage | None) -> Flow[_Outcome]:
        """A hop is a guess, so one that finds nothing is no reason to halt."""
        search = yield from self._search(query)
        step = Step(query, None, search.passages, search.sources, is_hop=True, led_from=led_from)
        return _Outcome(step, search, halt_for(search.error) if search.error else None)

    def _search(self, query: str) -> Flow[Search]:
        return self.searches.get(normalised(query)) or (yield from search_for(self._run, query))

    def _read(self, question: str, search: Search) -> Flow[_Outcome]:
        run, answer = self._run, None
        halt: Halt = "unanswerable"
        try:
            if not search.passages:
                halt = halt_for(search.error) if search.error else "no_evidence"
            elif run.services.reader is not None:
                said = yield from run.call("reader", run.services.reader, question, search.passages)
                said = without_thinking("" if said is None else str(said))
                answer = clip(said, run.config.budget.query) or None
            elif run.services.read is not None:
                prompt = run.prompts.about("read", question, search.passages)
                answer = step_answer((yield from run.chat(run.services.read, prompt)))
        except Exception as error:
            run.note("reader", error, "its step has no answer")
            halt = halt_for(error)
        step = Step(question, answer, search.passages, search.sources)
        return _Outcome(step, search, None if answer else halt)


class Plan:
    """Finds the next steps by asking a planner, and fills each answer into those that need it."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = Steps(run)
        self._tasks: list[Task] = []

    def gather(self, query: str, sources: tuple[str, ...], own: Search | None) -> Flow[Evidence]:
        """The query is searched too, since a small model's plan alone does worse than none."""
        planning = self._ask_planner(query, level=1)
        if own is None:
            self._tasks, own = yield Together([planning, search_for(self._run, query, sources)])
        else:
            self._tasks = yield from planning
        self._steps.searches[normalised(query)] = own
        if self._tasks:
            yield Event("plan", outline(self._tasks))
            yield from self._follow()
        else:
            self._run.flags.add("no_plan")
        return self._steps.evidence

    def _follow(self) -> Flow[None]:
        while wave := (yield from self._next_wave()):
            taken = yield from self._steps.take([task.question for task in wave])
            for task, step in zip(wave, taken, strict=True):
                task.step = step
            yield from self._merge_split_tasks()
            if all(task.answer for task in self._tasks):
                return
            if (yield from self._steps.must_stop_after(taken)) or self._is_stuck():
                return

    def _next_wave(self) -> Flow[list[Task]]:
        while True:
            ready = [task for task in self._tasks if task.is_ready]
            wave = ready[: self._steps.room_for(len(ready))]
            fresh = [task for task in wave if not task.considered]
            if not fresh or not self._spare_slots():
                return wave
            plans = yield Together([self._plan_if_loaded(task) for task in fresh])
            for task, children in zip(fresh, plans, strict=True):
                self._split(task, children)

    def _is_stuck(self) -> bool:
        """A step that others need has no answer."""
        return any(need.step and not need.answer for task in self._tasks for need in task.needs)

    def _ask_planner(self, question: str, level: int) -> Flow[list[Task]]:
        run, question = self._run, clip(question, self._run.config.budget.message)
        try:
            if run.services.planner is not None:
                plan = yield from run.call("planner", run.services.planner, question)
                return make_plan(items_in(plan), question, (), level)
            if run.services.plan is not None:
                plan = yield from run.chat(run.services.plan, run.prompts.about("plan", question))
                examples = run.prompts.example_steps(question)
                return make_plan(items_in(plan), question, examples, level)
        except Exception as error:
            run.note("planner", error, "the question is searched as it is")
            if isinstance(error, DeadlineError):
                self._steps.halts.add("deadline")
        return []

    def _spare_slots(self) -> int:
        """What t_max has left after the whole plan."""
        planned = sum(not task.children for task in self._tasks)
        return max(self._run.config.halting.t_max - planned, 0)

    def _plan_if_loaded(self, task: Task) -> Flow[list[Task]]:
        try:
            complexity = yield from self._run.score(task.question)
        except (TimeoutError, OverloadedError) as error:
            self._run.note("scorer", error, "the step is not split")
            return []
        if complexity.total <= self._run.config.schedule(task.level):
            return []
        return (yield from self._ask_planner(task.question, task.level + 1))

    def _split(self, task: Task, children: list[Task]) -> None:
        task.considered = True
        known = {normalised(each.question) for each in self._tasks} | self._steps.searches.keys()
        repeats = any(normalised(child.question) in known for child in children)
        if 2 <= len(children) <= self._spare_slots() + 1 and not repeats:
            task.children = children
            position = self._tasks.index(task)
            self._tasks[position:position] = children

    def _merge_split_tasks(self) -> Flow[None]:
        """A chain ends in its answer. Parts that stand side by side have to be read together."""
        for task in self._tasks:
            if task.children and task.is_ready:
                *others, last = task.children
                awaited = {other for child in task.children for other in child.waits_for}
                if awaited.issuperset(others):
                    task.step = last.step
                else:
                    parts = (child.step for child in task.children if child.step)
                    task.step = yield from self._steps.read_together(task.question, parts)
