"""The one loop: from a message to an answer, with no I/O of its own."""

from dataclasses import replace
from time import time_ns

from lag_router._calls import OverloadedError
from lag_router._reasoning.answer import Answer, Clarification, Event
from lag_router._reasoning.clarify import ask_back, second_look
from lag_router._reasoning.context import pinned_for
from lag_router._reasoning.evidence import Evidence, Search, search_for
from lag_router._reasoning.final_prompt import reply_or_prompt
from lag_router._reasoning.hops import Hops
from lag_router._reasoning.rewrite import query_from
from lag_router._reasoning.run import DeadlineError, Run
from lag_router._reasoning.services import CallTimeoutError, Flow
from lag_router._reasoning.steps import Plan
from lag_router._routing.analysis import Analysis
from lag_router._routing.conversation import Conversation
from lag_router._routing.policy import tier_of
from lag_router._text import clip
from lag_router._types import Route, amend


def respond(
    run: Run, conversation: Conversation, force: Route | None, *, write: bool
) -> Flow[None]:
    started, run.conversation = time_ns(), conversation
    decision, analysis = yield from run.route(conversation, force)
    run.adopt(decision)
    yield Event("decision", decision)

    query, pinned = analysis.query, pinned_for(run)
    outcome: Evidence | Clarification
    if decision.route == "clarify":
        outcome = yield from ask_back(run, query)
    elif pinned:
        outcome = Evidence([Search(pinned)])
    elif decision.route == "direct":
        outcome = Evidence()
    elif not decision.sources and (run.chooses_sources or "off_topic" in decision.flags):
        outcome = Evidence([Search()])  # it is off topic and refused, or no source is allowed
    else:
        query = yield from _query_for(run, conversation, analysis)
        outcome = yield from _look_up(run, query, analysis)

    if isinstance(outcome, Clarification):
        found = Answer("", run.decision, clarification=outcome)
    else:
        _raise_if_every_search_failed(outcome)
        found = Answer("", run.decision, outcome.sources, tuple(outcome.steps), outcome.halt)
    reply = (yield from reply_or_prompt(run, conversation, query, found, pinned)) if write else ""
    found = run.up_to_date(found)
    run.report(found, started)
    yield Event("evidence", found)

    if not isinstance(reply, str):
        reply = yield from run.write(reply)
    elif reply:
        yield Event("token", reply)
    yield Event("answer", run.up_to_date(replace(found, text=reply)))


def _query_for(run: Run, conversation: Conversation, analysis: Analysis) -> Flow[str]:
    """The router's own query costs no call. An LLM rewrites a follow-up only where it must."""
    if run.services.rewrite is None or not _wants_a_rewrite(run, analysis):
        return analysis.query
    said = analysis.subject if analysis.relation == "clarified" else analysis.words
    try:
        prompt = run.prompts.rewrite(conversation.history, said)
        reply = yield from run.chat(run.services.rewrite, prompt)
        own = analysis.subject if analysis.relation == "accepted_offer" else said
        if rewritten := query_from(reply, own, conversation.history):
            return clip(rewritten, run.config.budget.query)
    except Exception as error:
        run.note("rewrite", error, "the router's own query is searched")
    return analysis.query


def _wants_a_rewrite(run: Run, analysis: Analysis) -> bool:
    """Unless the config says: where no model picked from the history, or the prompt is theirs."""
    wanted = run.config.reasoning.rewrite
    if wanted is None:
        wanted = bool(analysis.earlier) or run.prompts.is_overridden("rewrite")
    return wanted and analysis.relation is not None


def _look_up(run: Run, query: str, analysis: Analysis) -> Flow[Evidence | Clarification]:
    search, sources = None, run.decision.sources
    if not run.services.can_plan and _may_hop(run):
        return (yield from Hops(run).gather(query, analysis.words, sources))
    if run.decision.route == "retrieve":
        search = yield from search_for(run, query, sources)
        verdict = yield from second_look(run, query, search)
        disabled = run.config.routing.disabled
        may_ask = analysis.relation != "clarified" and "clarify" not in disabled
        if isinstance(verdict, Clarification) and may_ask:
            yield from _revise(run, "clarify", "The passages offer rival readings.")
            return verdict
        if verdict != "unanswered" or "decompose" in disabled:
            return Evidence([search])
        yield from _revise(run, "decompose", "One look-up did not answer it.")
    return (yield from Plan(run).gather(query, sources, search))


def _may_hop(run: Run) -> bool:
    """Wording can't show every hop, so a `retrieve` may take one too, once we are on."""
    if run.decision.route == "decompose":
        return True
    return run.config.rollout.state == "on" and "decompose" not in run.config.routing.disabled


def _revise(run: Run, route: Route, reason: str) -> Flow[None]:
    tier = tier_of(route, None, run.config)
    run.adopt(amend(run.decision, "second_look", route=route, reason=reason, tier=tier))
    yield Event("decision", run.decision)


def _raise_if_every_search_failed(evidence: Evidence) -> None:
    """The retriever's own exception lets a framework retry. Our own limits don't raise."""
    errors = [search.error for search in evidence.searches if search.error]
    ours = CallTimeoutError | DeadlineError | OverloadedError
    is_ours = any(isinstance(error, ours) for error in errors)
    if errors and len(errors) == len(evidence.searches) and not is_ours:
        raise errors[0]
