"""One decision steers an agent's turn: its model, its context, its tools and its searches."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from lag_router._config import Config
from lag_router._english.tool_names import is_a_search
from lag_router._errors import InputError, as_list
from lag_router._reasoning.clarify import plain_question
from lag_router._reasoning.context import gather_context, pinned_for
from lag_router._reasoning.default_prompts import REFERENCE_ONLY
from lag_router._reasoning.drivers import SyncDriver
from lag_router._reasoning.envelope import Envelope
from lag_router._reasoning.evidence import is_saturated
from lag_router._reasoning.final_prompt import mode_reply
from lag_router._reasoning.prompts import Prompts
from lag_router._reasoning.run import Run
from lag_router._reasoning.sayings import sayings_in
from lag_router._reasoning.services import Services, known_keys, model_for, own_key
from lag_router._routing.conversation import Conversation
from lag_router._routing.hints import GivenHints, read_hints
from lag_router._routing.router import Router, engine_of
from lag_router._types import ROUTES, Content, Decision, Flag, amend

_GIVEN_UP = "I could not finish within the searches allowed."
_ASK_BACK = (
    "The user's message may be unclear. If neither the conversation nor your tools can tell you "
    "what is meant, ask one short question."
)
_REFUSALS = {
    "route": "This tool is not available for this message. Reply without it.",
    "t_max": "The limit on searches is reached (t_max). Answer from what you have.",
    "saturated": "Searches find nothing new (saturated). Answer from what you have.",
}
_MAX_REFUSED_WAVES = 3  # for a model that won't take no for an answer


class Tool(NamedTuple):
    name: str
    arguments: Collection[str] = ()  # their names
    finds_tools: bool = False  # it searches the agent's own tools, and not for evidence
    searches: bool = False  # by its kind, whatever its name
    hands_off: bool = False  # to another agent, which is never refused


class ToolCall(NamedTuple):
    id: str
    tool: Tool
    passages: Sequence[str] = ()  # what it found, if it has run
    refused: bool = False


class Refusal(NamedTuple):
    """A tool that is withheld from the model or, with a `call_id`, a call that does not run."""

    tool: str
    cause: str
    call_id: str | None = None

    @property
    def text(self) -> str:
        """What the model is told."""
        return _REFUSALS[self.cause]

    @property
    def flag(self) -> Flag:
        return "tool_withheld" if self.call_id is None else "call_refused"


class AgentRules:
    """What the application said of its agent. A tool is given as itself, or by name."""

    def __init__(
        self,
        router: Router,
        models: Any,
        tools: Any,
        search_tools: Any,
        plain_questions: bool,
        tools_name: str = "tools",
    ) -> None:
        routes = [*ROUTES, *engine_of(router).routes]
        self.models = _keyed("models", models, [*routes, *known_keys(router.config)])
        allowed = _keyed(tools_name, tools, routes)
        self.allowed = {route: _names(each) for route, each in allowed.items()}
        self.plain_questions = plain_questions
        self._search_tools = None if search_tools is None else _names(search_tools)

    def is_search(self, tool: Tool) -> bool:
        if self._search_tools is None:
            is_named = not tool.finds_tools and is_a_search(tool.name, tool.arguments)
            return tool.searches or is_named
        return tool.name in self._search_tools


@dataclass
class AgentTurn:
    """The turn so far, as read from its messages: counters in state would carry over."""

    router: Router
    rules: AgentRules
    decision: Decision
    hints: GivenHints
    waves: Sequence[Sequence[ToolCall]]  # the calls that each of the model's replies asked for
    unseen: Mapping[str, int]  # the counts of its start, if a summary has replaced that

    @cached_property
    def counts(self) -> dict[str, int]:
        searches = sum(self.rules.is_search(call.tool) for wave in self.waves for call in wave)
        refused = sum(all(call.refused for call in wave) for wave in self.waves if wave)
        seen = {"searches": searches, "refused_waves": refused}
        return {name: self.unseen.get(name, 0) + count for name, count in seen.items()}

    @property
    def has_given_up(self) -> bool:
        """Whether the model has asked too often for nothing but what it may not have."""
        return self.counts["refused_waves"] >= _MAX_REFUSED_WAVES

    def own_reply(self, read_message: Callable[[], Content], *, has_format: bool) -> str | None:
        """What is said in the model's place. Only the model can reply in the agent's format."""
        if self.has_given_up:
            return _GIVEN_UP
        if has_format or self.waves:
            return None
        if self.decision.route == "clarify" and self.rules.plain_questions:
            return plain_question_for(self.router, read_message())
        return mode_reply(self.decision.mode) if "mode_set" in self.decision.flags else None

    def model(self, default: Any) -> Any:
        """`default` is the agent's own, or a dict with one for each tier."""
        models, tier = self.rules.models, self.decision.tier
        key = (
            self.decision.route
            if self.decision.route in models
            else own_key(models, tier, self._config)
        )
        return models[key] if key else model_for(default, tier, self._config)

    def flagged(self, refusals: Iterable[Refusal]) -> Decision:
        """The decision, telling of all that was taken away."""
        decision = amend(self.decision, *(refusal.flag for refusal in refusals))
        return amend(decision, "gave_up") if self.has_given_up else decision

    def permits(self, *names: object) -> bool:
        """Whether the tier has tools, and `search_in` rules out no source of these names."""
        excluded = engine_of(self.router).excluded_sources(self.decision)
        is_excluded = any(source in names for source in excluded)
        return self.router.settings_for(self.decision).tools and not is_excluded

    def refusal(self, tool: Tool, call_id: str | None = None) -> Refusal | None:
        """Why this call, or else the next one, may not run."""
        cause = None
        if tool.hands_off:
            return None
        if not (self._suits_route(tool) and self.permits(tool.name)):
            cause = "route"
        elif self.rules.is_search(tool):
            cause = self._next_halt if call_id is None else self._halt(call_id)
        return Refusal(tool.name, cause, call_id) if cause else None

    def _suits_route(self, tool: Tool) -> bool:
        route = self.decision.route
        if (allowed := self.rules.allowed.get(route)) is not None:
            return tool.name in allowed or (tool.finds_tools and bool(allowed))
        needs_no_search = route == "direct" or (self.hints or {}).get("pinned")
        return not (needs_no_search and self.rules.is_search(tool))

    @property
    def _config(self) -> Config:
        return engine_of(self.router).config_for(self.decision.mode)

    @cached_property
    def _next_halt(self) -> str | None:
        return self._halt(None)

    def _halt(self, call_id: str | None) -> str | None:
        limits = self._config.halting
        earlier: list[str] = []
        before = self.unseen.get("searches", 0)
        for wave in self.waves:
            searches = [call for call in wave if self.rules.is_search(call.tool)]
            if call_id in (ids := [call.id for call in searches]):
                before += ids.index(call_id)
                break
            before += len(searches)
            found = [text for call in searches for text in call.passages]
            if is_saturated(found, earlier, limits.gamma):
                return "saturated"
            earlier += found
        return "t_max" if before >= limits.t_max else None


def plain_question_for(router: Router, message: Content) -> str:
    asked = Conversation.read(message)
    return str(plain_question(asked.words, sayings_in(engine_of(router).language_of(asked))))


def passages_in(result: str) -> list[str]:
    """A blank line is what both frameworks' retriever tools put between passages."""
    return [text for text in result.split("\n\n") if text.strip()]


def context_for(router: Router, decision: Decision, message: Content, hints: GivenHints) -> str:
    """What follows the agent's own system prompt, for the whole turn."""
    if "mode_set" in decision.flags:
        return ""
    envelope = _envelope(router, decision, decision.query or Conversation.read(message).text, hints)
    return f"{envelope}\n\n{_ASK_BACK}".strip() if decision.route == "clarify" else envelope


def _envelope(router: Router, decision: Decision, text: str, given: GivenHints) -> str:
    """An agent searches for itself, and keeps its own history."""
    hints, config = read_hints(given), engine_of(router).config_for(decision.mode)
    if not (config.envelope.tokens or hints.has_context):
        return ""
    run = Run(router, Services(search={}), Prompts({}, config.budget), hints)
    run.adopt(decision)
    context = SyncDriver().finish(gather_context(run, text, pinned_for(run)))
    envelope = Envelope(config)
    warning, facts = envelope.reserve(REFERENCE_ONLY), envelope.take(context.facts)
    blocks = context.blocks(envelope)
    return f"{facts}\n\n{warning}\n\n{blocks}" if blocks else facts


def _keyed(name: str, given: Any, keys: Sequence[str]) -> dict[str, Any]:
    if given is not None and not (isinstance(given, Mapping) and set(given) <= set(keys)):
        raise InputError(f"{name}= takes a dict whose keys are among {', '.join(keys)}.")
    return dict(given or {})


def _names(tools: Collection[Any]) -> set[str]:
    return set(map(_name_of, as_list(tools, "A route's tools, or search_tools,")))


def _name_of(tool: Any) -> str:
    """Of either framework's tool, or of a function."""
    holders = (tool, getattr(tool, "metadata", None))
    names = (
        tool,
        *(getattr(each, "name", None) for each in holders),
        getattr(tool, "__name__", None),
    )
    if (name := next((each for each in names if isinstance(each, str)), None)) is None:
        raise InputError(f"Give a tool as itself or by its name, not as {type(tool).__name__}.")
    return name
