"""How a Decision and an Answer look in Jupyter. Both come in as `to_dict()` gives them.

Styles are inline, since Jupyter strips style sheets from a notebook that it doesn't trust. Text
takes the page's colour and fills are translucent, so one design suits light and dark themes.
"""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

Fields = Mapping[str, Any]

ROUTE_COLOURS = {
    "direct": "#1f7a4d",
    "retrieve": "#2563b8",
    "decompose": "#7c4dbe",
    "clarify": "#a85a00",
}
_OWN_ROUTE_COLOUR = "#0f766e"
SIGNAL_COLOURS = {"scope": "#2a9d8f", "depth": "#8a63d2", "ambiguity": "#e08a1e"}
_HALTS = {
    "error": "a call failed",
    "deadline": "time ran out",
    "no_evidence": "a search found nothing",
    "saturated": "the searches were finding nothing new",
    "unanswerable": "the passages did not answer a step",
    "t_max": "it reached the limit on steps",
}
_GREY = "rgba(128,128,128,.2)"
_MAX_CHARACTERS = 500  # of a passage
_SHOWN_ELSEWHERE = ("route", "reason", "complexity", "flags")


def decision(fields: Fields) -> str:
    return _card(fields["route"], _heading(fields, fields["flags"]), _load(fields["complexity"]))


def answer(fields: Fields) -> str:
    halt = fields["halt"]
    stopped = f"<b>Partial:</b> {_HALTS.get(halt, 'it stopped early')} {_tag(halt)}"
    return _card(
        fields["decision"]["route"],
        _heading(fields["decision"], fields["flags"]),
        _steps(fields["steps"]),
        _row(stopped if fields["partial"] else ""),
        _row(_text(fields["text"] or _asked(fields)), "white-space:pre-wrap;font-size:1.1em"),
        _sources(fields["sources"]),
    )


def _colour(route: str) -> str:
    return ROUTE_COLOURS.get(route, _OWN_ROUTE_COLOUR)


def _card(route: str, *parts: str) -> str:
    style = (
        f"border:1px solid {_GREY};border-left:4px solid {_colour(route)};border-radius:6px;"
        "padding:4px 14px;margin:4px 0;max-width:48em;line-height:1.5;overflow-wrap:anywhere"
    )
    # The classes keep MathJax 2 and 3 from reading "$5 or $6" as a formula.
    return f'<div class="tex2jax_ignore mathjax_ignore" style="{style}">{"".join(parts)}</div>'


def _heading(fields: Fields, flags: Iterable[str]) -> str:
    """Fields that have no place of their own become tags, like the flags."""
    pill = f"background-color:{_colour(fields['route'])};color:#fff;border-radius:1em"
    others = {name: value for name, value in fields.items() if name not in _SHOWN_ELSEWHERE}
    if len(others.get("sources", ())) == 1:  # it would only repeat the source
        del others["sources"]
    tags = [*(f"{name}: {_plain(value)}" for name, value in others.items() if value), *flags]
    return _row(
        f'<b style="{pill};padding:2px 10px;margin-right:4px">{_text(fields["route"])}</b> '
        f"{_text(fields['reason'])} {' '.join(map(_tag, tags))}"
    )


def _load(complexity: Fields) -> str:
    if not complexity["total"]:  # the model was skipped
        return ""
    signals = {name: max(complexity[name], 0) for name in SIGNAL_COLOURS}
    full = max(sum(signals.values()), 1)
    bar = "".join(
        f'<div style="width:{value / full:.1%};background-color:{SIGNAL_COLOURS[name]}"></div>'
        for name, value in signals.items()
    )
    terms = " + ".join(
        f'<span style="color:{SIGNAL_COLOURS[name]}">■</span> {name} {complexity[name]:.2f}'
        for name in signals
    )
    track = f"display:flex;height:8px;border-radius:4px;overflow:hidden;background-color:{_GREY}"
    return _row(bar, track) + _row(f"{terms} = load {complexity['total']:.2f}", "font-size:.9em")


def _steps(steps: Iterable[Fields]) -> str:
    return _numbered(f"{_text(step['question'])} {_outcome(step)}" for step in steps)


def _outcome(step: Fields) -> str:
    if "led_from" in step:  # a hop, which has no answer
        return f"<i>from passage {step['led_from']}</i>" if step["led_from"] else ""
    return f"→ <b>{_text(step['answer'])}</b>" if step["answer"] else "→ <i>not found</i>"


def _asked(fields: Fields) -> str:
    """`gather` writes no text, but may still have a question for the user."""
    asked = fields["clarification"]
    return "\n".join([asked["question"], *asked["options"]]) if asked else ""


def _sources(sources: list[Fields]) -> str:
    if not sources:
        return ""
    texts = (source["text"] for source in sources)
    clipped = (t if len(t) <= _MAX_CHARACTERS else f"{t[:_MAX_CHARACTERS]}…" for t in texts)
    count = f"{len(sources)} passage{'s' * (len(sources) > 1)}"
    return _row(
        f'<details><summary style="cursor:pointer;display:list-item">{count}</summary>'
        f"{_numbered(map(_text, clipped))}</details>",
        "font-size:.9em;opacity:.8",
    )


def _numbered(items: Iterable[str]) -> str:
    listed = "".join(f"<li>{item}</li>" for item in items)
    return listed and f'<ol style="margin:8px 0;padding-left:2em">{listed}</ol>'


def _row(content: str, style: str = "") -> str:
    return content and f'<div style="margin:8px 0;{style}">{content}</div>'


def _tag(label: str) -> str:
    style = f"background-color:{_GREY};border-radius:4px;padding:1px 6px;font-size:.85em"
    return f'<span style="{style}">{_text(label)}</span>'


def _plain(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.2f}"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _text(text: str) -> str:
    """A lone surrogate can't be saved in a notebook, and a "$" by itself starts no formula."""
    return escape(text.encode(errors="replace").decode()).replace("$", "<span>$</span>")
