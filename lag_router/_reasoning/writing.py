"""What the user is told: a text that needs no LLM, or else the prompt for one."""

from lag_router._reasoning.answer import Answer
from lag_router._reasoning.context import Context, ambient_facts, as_notes, pinned_for
from lag_router._reasoning.envelope import Envelope
from lag_router._reasoning.prompts import Messages, Prompts
from lag_router._reasoning.requests import Flow, Together
from lag_router._reasoning.run import Run
from lag_router._reasoning.sync_driver import SyncDriver
from lag_router._reasoning.wording import REFERENCE_ONLY
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import GivenHints, read_hints
from lag_router._routing.router import Router, engine_of
from lag_router._types import Decision


def prepare(
    run: Run, conversation: Conversation, question: str, found: Answer, is_pinned: bool
) -> Flow[str | Messages]:
    decision = found.decision
    if found.clarification:
        return str(found.clarification)
    # Not by the decision's flag, which a branch with a forced route doesn't get.
    if conversation.message.is_only_a_command:
        return mode_reply(conversation.text.removeprefix("/"))

    context = None
    is_minimal = run.tier.context == "minimal"
    if (
        run.config.envelope.tokens
        or run.hints.has_context
        or (is_minimal and decision.tier != "trivial")
    ):
        is_refused = "off_topic" in decision.flags and run.config.sources.off_topic == "refuse"
        notes = ((), ()) if is_refused else (yield from _gather_notes(run, question))
        pinned = found.sources if is_pinned else ()
        context = Context(ambient_facts(run.hints), pinned, *notes, is_minimal=is_minimal)

    has_evidence = found.sources or (context and (context.live or context.memory))
    if found.halt == "no_evidence" and not has_evidence:
        return run.prompts.instruction("no_evidence")
    name = "direct" if decision.route == "direct" else "answer" if has_evidence else "search_failed"
    if context is None:
        return run.prompts.final(name, conversation, question, found)

    envelope = Envelope(run.config, run.services.get("count_tokens"))
    prompt = run.prompts.enveloped(name, conversation, question, found, context, envelope)
    if envelope.trimmed:
        run.flags.add("context_trimmed")
    return prompt


def mode_reply(mode: str) -> str:
    return f"The mode is now {mode}."


def agent_context(router: Router, decision: Decision, question: str, given: GivenHints) -> str:
    """The envelope for an agent, which searches for itself and keeps its own history."""
    hints, config = read_hints(given), engine_of(router).config_for(decision.mode)
    if not (config.envelope.tokens or hints.has_context):
        return ""
    run = Run(router, Prompts(None, config.budget), {}, hints)
    run.adopt(decision)
    notes = SyncDriver(run.services).finish(_gather_notes(run, question))
    context = Context(
        ambient_facts(hints), pinned_for(decision.route, run.tier, hints, config), *notes
    )
    envelope = Envelope(config)
    warning, facts = envelope.reserve(REFERENCE_ONLY), envelope.take(context.facts)
    blocks = envelope.blocks(context)
    return "\n\n".join([facts, warning, *blocks]) if blocks else facts


def _gather_notes(run: Run, question: str) -> Flow[tuple[tuple[str, ...], tuple[str, ...]]]:
    """Live data and memory, side by side, if the tier wants them."""
    if run.tier.context != "full":
        return (), ()
    flows = [_notes(run, name, question) for name in ("live", "memory")]
    if callable(run.hints.live) and callable(run.hints.memory):
        live, memory = yield Together(flows)
        return live, memory
    return (yield from flows[0]), (yield from flows[1])


def _notes(run: Run, name: str, question: str) -> Flow[tuple[str, ...]]:
    given = getattr(run.hints, name)
    if not callable(given):
        return as_notes(given)
    run.services[name] = given
    try:
        return as_notes((yield from run.call(name, question)))
    except Exception as error:
        run.note(name, error, "the answer goes without it")
        return ()
