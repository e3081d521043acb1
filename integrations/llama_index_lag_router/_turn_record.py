"""What a LagAgent keeps of its turn. It is plain JSON in the Context, which may be saved."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from lag_router import Decision
from lag_router._kit import AgentTurn, Refusal, Tool, ToolCall, stored


@dataclass
class TurnRecord:
    """The agents of an AgentWorkflow share it, so limits hold across a hand-off."""

    message: str = ""
    number: int = 0  # of the message, since the one before may have had the same text
    settings: int | None = None  # a checksum of the config under which it was decided
    decision: Decision = field(default_factory=lambda: Decision(route="retrieve", reason=""))
    context: str = ""
    waves: list[list[ToolCall]] = field(default_factory=list)
    withheld: list[Refusal] = field(default_factory=list)

    @classmethod
    async def load(cls, store: Any) -> Self:
        if (kept := await store.get("lag_turn", default=None)) is None:
            return cls()
        return cls(
            kept["message"],
            kept["number"],
            kept["settings"],
            Decision.model_validate(await store.get("lag_decision")),
            kept["context"],
            [list(map(_call_from, wave)) for wave in kept["waves"]],
            [Refusal(e["tool"], e["cause"], e["call_id"]) for e in await store.get("lag_withheld")],
        )

    async def save(self, store: Any) -> None:
        for key, value in self.reported().items():
            await store.set(key, value)
        waves = [list(map(_call_as_dict, wave)) for wave in self.waves]
        kept = {name: getattr(self, name) for name in ("message", "number", "settings", "context")}
        await store.set("lag_turn", stored({**kept, "waves": waves}))

    def reported(self) -> dict[str, Any]:
        """What the application is told."""
        return {
            "lag_decision": stored(self.decision.to_dict()),
            "lag_withheld": [stored(refusal._asdict()) for refusal in self.withheld],
        }

    def note(self, turn: AgentTurn, *refusals: Refusal) -> None:
        """A tool is withheld once, however many replies go without it."""
        self.withheld += [r for r in refusals if r.call_id is not None or r not in self.withheld]
        self.decision = turn.flagged(self.withheld)

    def judge(self, turn: AgentTurn, calls: Sequence[ToolCall]) -> dict[int, Refusal]:
        """Add a reply's calls, and give the refusals by position. Some providers repeat ids."""
        wave = [call._replace(id=f"{len(self.waves)}.{at}") for at, call in enumerate(calls)]
        turn = replace(turn, waves=[*self.waves, wave])
        refusals = {
            at: refusal._replace(call_id=calls[at].id)
            for at, call in enumerate(wave)
            if (refusal := turn.refusal(call.tool, call.id))
        }
        self.waves.append([call._replace(refused=at in refusals) for at, call in enumerate(wave)])
        self.note(turn, *refusals.values())
        return refusals

    def note_found(self, tool: str, passages: Sequence[str]) -> None:
        """γ judges a wave as a whole, so any of its calls to that tool can hold the passages."""
        for wave in self.waves[-1:]:
            for at, call in enumerate(wave):
                if call.tool.name == tool:
                    wave[at] = call._replace(passages=[*call.passages, *passages])
                    return


def _call_as_dict(call: ToolCall) -> dict[str, Any]:
    return {**call._asdict(), "tool": call.tool._asdict()}


def _call_from(kept: dict[str, Any]) -> ToolCall:
    return ToolCall(**{**kept, "tool": Tool(**kept["tool"])})
