"""Steps with no LLM: the trail says what to search for, and `Steps` keeps it within the limits."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from lag_router._reasoning.answer import Event, Passage, Step, identity
from lag_router._reasoning.evidence import Evidence, Search, search_for
from lag_router._reasoning.plan import normalised
from lag_router._reasoning.run import Run
from lag_router._reasoning.services import Call, Flow
from lag_router._reasoning.steps import Steps
from lag_router._text import clip

if TYPE_CHECKING:
    from lag_router._hops.reading import Lead
    from lag_router._hops.trail import Trail

_LIKELY = 0.5


class Hops:
    """The trail's work is done in calls, which keeps it off the event loop."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._steps = Steps(run)
        self._passages: dict[object, Passage] = {}

    def gather(self, query: str, own_words: str, sources: tuple[str, ...]) -> Flow[Evidence]:
        run, steps = self._run, self._steps
        query = clip(query, run.config.budget.query)
        trail: Trail = yield Call(_new_trail, (query, own_words, run.decision.route == "decompose"))
        own = steps.searches[normalised(query)] = yield from search_for(run, query, sources)
        if not run.may_search or own.error:
            return steps.evidence

        wave: list[Lead] = yield Call(self._advance, (trail, [(None, own)]))
        if parts := tuple(lead.query for lead in wave if lead.is_part):
            yield Event("plan", parts)
        missed = yield from self._follow(trail, wave)
        # A limit or a fault that only cost us long shots leaves the answer whole.
        has_a_gap = any(lead.chance >= _LIKELY for lead in missed)
        evidence = steps.evidence if has_a_gap else Evidence([own], steps.evidence.steps)
        ranked = yield Call(trail.ranked, ())
        return evidence._replace(ranked=tuple(self._passages[key] for key in ranked))

    def _follow(self, trail: "Trail", wave: list["Lead"]) -> Flow[list["Lead"]]:
        """Return the leads that were missed: cut off, failed, or asked for and not found."""
        steps = self._steps
        missed: list[Lead] = []
        unjudged: list[Step] = []
        while room := steps.room_for(len(wave)):
            wave = wave[:room]
            taken = yield from steps.hop([(lead.query, self._source_of(lead)) for lead in wave])
            results = list(zip(wave, taken, strict=True))
            for lead, step in results:
                if steps.searches[normalised(step.question)].error:
                    missed.append(lead)
                elif lead.is_part and not step.passages:
                    missed.append(lead)
                    steps.halts.add("no_evidence")
            wave = yield Call(self._advance, (trail, results))
            unjudged += taken
            # Every part of the message is searched, whatever the parts before it found.
            if wave and (not wave[0].is_part or "deadline" in steps.halts):
                if (yield from steps.must_stop_after(unjudged)):
                    break
                unjudged = []
        return [*missed, *wave]

    def _advance(
        self, trail: "Trail", results: Sequence[tuple["Lead | None", Search | Step]]
    ) -> list["Lead"]:
        for lead, found in results:
            for passage in found.passages:
                self._passages.setdefault(identity(passage), passage)
            trail.add({identity(passage): _readable(passage) for passage in found.passages}, lead)
        return trail.next_wave()

    def _source_of(self, lead: "Lead") -> Passage | None:
        return self._passages[lead.source.key] if lead.source else None


def _readable(passage: Passage) -> str:
    """With its title first, and without the lines of metadata that LlamaIndex puts there."""
    text, metadata = passage.text, passage.metadata
    head, gap, body = text.partition("\n\n")
    if gap and all(line.partition(": ")[0] in metadata for line in head.splitlines()):
        text = body
    title = metadata.get("title")
    return f"{title}\n{text}" if isinstance(title, str) and not text.startswith(title) else text


def _new_trail(query: str, own_words: str, expects_hops: bool) -> "Trail":
    from lag_router._hops.ranker import load_ranker  # numpy is slow to import
    from lag_router._hops.trail import Trail

    return Trail(query, load_ranker(), expects_hops=expects_hops, own_words=own_words)
