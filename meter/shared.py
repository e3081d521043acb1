"""What the page takes from the package: its settings, limits, patterns and reasons."""

import re
from typing import Any

from lag_router import Config, _options, _text, _thinking
from lag_router._config.ladder import LADDER, OTHERWISE
from lag_router._english import assistant_turn, small_talk
from lag_router._manifest import Manifest
from lag_router._routing import analysis, conversation, policy, query
from lag_router._scoring import conversation_model, windows, wrappers
from meter.patterns import for_javascript

# The scripts know each by the same name, less a leading underscore.
_CONSTANTS = {
    _text: """
        GAP MAX_CHARACTERS SCORED_CHARACTERS _PUNCTUATION _LETTER _OTHER_SCRIPT_SHARE _VISIBLE
    """,
    _thinking: "_MARK _CLOSER_OF _FRAMING",
    _options: "_OPTION _PICK _LONGEST_PICK",
    conversation: "_MAX_WRAPPED _INVISIBLE _COMMAND",
    wrappers: """
        _MOST_LAYERS _EDGE _OPENING _CLOSING _HEADED _LABEL _TAG _END_TAG _NAMES_CONTEXT
        _NAMES_PERSON _NAMES_MATERIAL _SPEAKS_OF_MARKUP _MAY_BE_WRAPPED
    """,
    small_talk: """
        MAX_CHARACTERS _WORD _PHRASE _SAYS_YES _ASSENTS _SHORT_ANSWER _DECLINES _THANKS_US
        _TOOL_VERB _SENTENCE_END _PLEASANTRY _LOOKS_UP _OFFER
    """,
    assistant_turn: "_PROPOSAL",
    windows: """
        START END UNKNOWN OPENING CONTINUATION MESSAGE_TOKENS HISTORY_TOKENS _OVERLAP _TURNS
        _CHARACTERS_A_TOKEN _CLOSING _UNSPACED
    """,
    conversation_model: "SCRIPTS LEANS_AT BORROWED_AT UNKNOWN_AT _FEWEST_BORROWED",
    analysis: "_HISTORY_IN_VIEW _MOST_GUESSED",
    query: "_SENTENCE _ASKS",
}


def shared(manifest: Manifest) -> dict[str, Any]:
    config = Config()
    if any(sigma.type != "MinMax" for _, sigma in config.sigma):
        raise SystemExit("The meter knows only the MinMax σ. Add the other to page/policy.js.")

    def reason_for(message: str) -> str:
        return policy.shortcut(conversation.Conversation.read(message), config).reason

    return {
        "settings": {
            "sigma": config.sigma.model_dump(),
            "weights": config.weights.model_dump(),
            "limits": config._limits(),
            "queryBudget": config.budget.query,
            "languages": manifest.languages,
        },
        "ladder": [rung._asdict() for rung in LADDER],
        "reasons": {
            "command": reason_for("/think"),
            "blank": reason_for(""),
            "chat": reason_for("hello"),
            "unread": policy._reason_for_a_guess("retrieve", ("unknown_language",)),
            "otherwise": OTHERWISE,
        },
        "python": {
            module.__name__.rpartition(".")[2].lstrip("_"): {
                name.lstrip("_"): _for_json(getattr(module, name)) for name in names.split()
            }
            for module, names in _CONSTANTS.items()
        },
    }


def _for_json(constant: Any) -> Any:
    return {"pattern": for_javascript(constant)} if isinstance(constant, re.Pattern) else constant
