"""The one loop: from a message to an answer, with no I/O of its own."""

from dataclasses import replace
from time import time_ns

from lag_router._errors import InputError
from lag_router._reasoning.answer import Answer, Clarification, Event
from lag_router._reasoning.clarify import ask_back, second_look
from lag_router._reasoning.context import pinned_for
from lag_router._reasoning.replies import first_line
from lag_router._reasoning.requests import Call, CallTimeoutError, Flow, Write
from lag_router._reasoning.run import DeadlineError, Run, Search
from lag_router._reasoning.steps import Decomposition, Evidence
from lag_router._reasoning.writing import prepare
from lag_router._routing.analysis import Analysis
from lag_router._routing.conversation import Conversation
from lag_router._routing.policy import tier_of
from lag_router._text import clip
from lag_router._types import Decision, Route


def respond(
    run: Run, conversation: Conversation, force: Route | None, *, write: bool
) -> Flow[None]:
    started = time_ns()
    decision, meaning = yield Call("understand", (conversation, force))
    run.adopt(decision)
    yield Event("decision", decision)

    question, evidence, clarification = meaning.query, Evidence(), None
    pinned = pinned_for(decision.route, run.tier, run.hints, run.config)
    if decision.route == "clarify":
        clarification = yield from ask_back(run, question)
    elif pinned:
        evidence = Evidence([Search(pinned)])
    elif decision.route != "direct" and _has_nowhere_to_look(run, decision):
        evidence = Evidence([Search()])
    elif decision.route != "direct":
        question = yield from _standalone(run, conversation, meaning)
        decision, evidence, clarification = yield from _look_up(run, question, decision, meaning)
    _raise_if_every_search_failed(evidence)

    found = Answer(
        text="",
        decision=decision,
        sources=evidence.sources,
        steps=tuple(evidence.steps),
        halt=evidence.halt,
        clarification=clarification,
    )
    reply = (yield from prepare(run, conversation, question, found, bool(pinned))) if write else ""
    found = replace(found, flags=(*decision.flags, *sorted(run.flags.difference(decision.flags))))
    outcome = {"halt": found.halt, "steps": len(found.steps), "passages": len(found.sources)}
    run.gateway.monitor.count("halts", found.halt)
    run.gateway.monitor.past_span("gather", started, outcome)
    yield Event("evidence", found)

    if not isinstance(reply, str):
        if not run.has("llm"):
            raise InputError("Writing an answer needs llm=. Without one, use gather().")
        reply = yield Write(reply, run.config.halting.timeout)
    elif reply:
        yield Event("token", reply)
    yield Event("answer", replace(found, text=reply))


def _has_nowhere_to_look(run: Run, decision: Decision) -> bool:
    """It is off topic and refused, or no source is allowed."""
    return not decision.sources and (run.has("choose") or "off_topic" in decision.flags)


def _standalone(run: Run, conversation: Conversation, meaning: Analysis) -> Flow[str]:
    """Rewrite a follow-up so that it can be searched. Other messages cost no call."""
    if not meaning.leans_on_history:
        return meaning.query
    if run.has("rewrite"):
        said = meaning.query if meaning.relation == "clarified" else conversation.text
        try:
            reply = yield from run.chat("rewrite", run.prompts.rewrite(conversation, said))
            if rewritten := first_line(reply):
                return clip(rewritten, run.config.budget.query)
        except Exception as error:
            run.note("rewrite", error, "it is searched beside the message before it")
    before = conversation.previous or conversation
    return f"{before.text}\n{meaning.query}".removeprefix(f"{meaning.query}\n")


def _look_up(
    run: Run, question: str, decision: Decision, meaning: Analysis
) -> Flow[tuple[Decision, Evidence, Clarification | None]]:
    if decision.route == "decompose":
        evidence = yield from Decomposition(run, question).gather(sources=decision.sources)
        return decision, evidence, None

    search = yield from run.search(question, decision.sources)
    if run.config.reasoning.second_look and run.has("look") and not search.error:
        verdict = yield from second_look(run, question, search.passages)
        disabled = run.config.routing.disabled
        may_ask = "clarify" not in disabled and meaning.relation != "clarified"
        if isinstance(verdict, Clarification) and may_ask:
            decision = yield from _revise(
                run, decision, "clarify", "The passages offer rival readings."
            )
            return decision, Evidence(), verdict
        if verdict == "unanswered" and "decompose" not in disabled:
            decision = yield from _revise(
                run, decision, "decompose", "One look-up did not answer it."
            )
            return decision, (yield from Decomposition(run, question).gather(search)), None
    return decision, Evidence([search]), None


def _revise(run: Run, decision: Decision, route: Route, reason: str) -> Flow[Decision]:
    flags, tier = (*decision.flags, "second_look"), tier_of(route, None, run.config)
    changes = {"route": route, "reason": reason, "flags": flags, "tier": tier}
    run.adopt(revised := decision.model_copy(update=changes))
    yield Event("decision", revised)
    return revised


def _raise_if_every_search_failed(evidence: Evidence) -> None:
    """The retriever's own exception lets a framework retry. Our own limits don't raise."""
    errors = [search.error for search in evidence.searches]
    if (
        errors
        and all(errors)
        and not any(isinstance(error, CallTimeoutError | DeadlineError) for error in errors)
    ):
        raise errors[0]  # type: ignore[misc]
