"""The notebooks' pictures. Each is drawn from a real decision or answer."""

import io
from collections.abc import Sequence
from textwrap import fill

import matplotlib
from IPython.display import Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text

from lag_router import Answer, Router
from lag_router._html import ROUTE_COLOURS, SIGNAL_COLOURS

_INK, _GREY, _PALE, _GOOD, _STOP = "#22252a", "#6b7280", "#e5e7eb", "#1f7a4d", "#b42318"
_INCHES, _PIXELS = 8.6, 820

# A reader's "$5 or $6" is not a formula.
matplotlib.rcParams.update({"font.size": 9.5, "text.color": _INK, "text.parse_math": False})
matplotlib.rc("figure.constrained_layout", w_pad=0.12, h_pad=0.08)


def draw_signals(router: Router, messages: Sequence[str]) -> Image:
    """Each message's load, signal by signal, against τ."""
    decisions = router.route_batch(messages)
    axes = _bar_chart(messages, [decision.route for decision in decisions])
    left = [0.0] * len(messages)
    for signal, colour in SIGNAL_COLOURS.items():
        widths = [getattr(decision.complexity, signal) for decision in decisions]
        axes.barh(range(len(messages)), widths, 0.55, left, color=colour, label=signal)
        left = [start + width for start, width in zip(left, widths, strict=True)]
    _threshold(axes, router.config.schedule(0), "τ: above it, decompose")
    axes.set_xlabel("cognitive load")
    axes.figure.legend(loc="outside lower left", ncols=3, frameon=False)
    return _image(axes, "Bars of each message's scope, depth and ambiguity, against τ")


def draw_ambiguity(router: Router, messages: Sequence[str]) -> Image:
    axes = _bar_chart(messages, [decision.route for decision in router.route_batch(messages)])
    raw = [router.scorer.trace(message).raw.ambiguity for message in messages]
    bars = axes.barh(range(len(messages)), raw, 0.55, color=SIGNAL_COLOURS["ambiguity"])
    axes.bar_label(bars, fmt="%.2f", padding=3, color=_GREY)
    _threshold(axes, router.config.routing.clarify_at, "from here, ask back")
    axes.set(xlim=(0, 1.1), xlabel="ambiguity, from the wording alone")
    return _image(axes, "Bars of each message's ambiguity, against the threshold for asking back")


def draw_ranking(ranked: Sequence[str], needed: Sequence[str], count: int) -> Image:
    """Where one search puts the passages that the answer needs."""
    axes = _canvas(height=1.35, rows=1)
    axes.set(xlim=(-0.8, len(ranked) - 0.4), ylim=(1.35, -1.1))
    for place, title in enumerate(ranked):
        colour, ink = (_GOOD, "white") if title in needed else (_PALE, _GREY)
        axes.bar(place, 0.7, 0.88, -0.35, color=colour)
        axes.text(place, 0, str(place + 1), color=ink, ha="center", va="center")
        if title in needed:
            axes.text(place, 0.5, fill(title, 11), color=_GOOD, ha="center", va="top")
    axes.plot([-0.44, count - 0.56], [-0.55, -0.55], color=_INK)
    axes.text(-0.44, -0.7, "what the LLM is given")
    return _image(axes, "The passages in the order of one search, with the needed ones marked")


def draw_steps(answer: Answer) -> Image:
    """A row for each step. Dashes lead from an answer to the step that it was written into."""
    steps = answer.steps
    axes = _canvas(height=0.85 * len(steps) + 0.8, rows=len(steps))
    for x, heading in ((0.19, "step"), (0.56, "passages found"), (0.87, "answer")):
        axes.text(x, -0.6, heading, color=_GREY, ha="center")
    seen, answers = set(), []
    for row, step in enumerate(steps):
        titles = [str(passage.id) for passage in step.passages]
        listed = "\n".join(f"{title} (again)" if title in seen else title for title in titles)
        seen.update(titles)
        asked = _box(axes, 0.19, row, fill(step.question, 34), ROUTE_COLOURS["decompose"])
        found = _box(axes, 0.56, row, listed or "none", _GREY)
        colour = _GOOD if step.answer else _STOP
        said = _box(axes, 0.87, row, fill(step.answer or "not found", 22, max_lines=3), colour)
        _arrow(axes, asked, found)
        _arrow(axes, found, said)
        if row and answers[-1] and answers[-1] in step.question:
            xs, ys = [0.87, 0.87, 0.19, 0.19], [row - 1, row - 0.5, row - 0.5, row]
            axes.plot(xs, ys, color=_GOOD, linewidth=1, linestyle=(0, (3, 2)))
        answers.append(step.answer)
    colour = _STOP if answer.partial else _GOOD
    axes.text(0.5, len(steps) - 0.3, f"halt: {answer.halt}", color=colour, ha="center", weight=700)
    return _image(axes, "Each step, the passages that it found and its answer")


def draw_readings(message: str, answer: Answer) -> Image:
    """The message, and a branch for each option that the answer offers."""
    options = answer.clarification.options if answer.clarification else ()
    rows = max(len(options), 1)
    axes = _canvas(height=0.5 * rows + 0.4, rows=rows)
    start = _box(axes, 0.22, (rows - 1) / 2, fill(message, 40), _GREY)
    for row, option in enumerate(options):
        end = _box(axes, 0.6, row, fill(option, 44), ROUTE_COLOURS["clarify"], align="left")
        _arrow(axes, start, end)
    return _image(axes, "The message and its rival readings")


def _figure(height: float) -> Axes:
    return Figure(figsize=(_INCHES, height), layout="constrained", facecolor="white").subplots()


def _bar_chart(messages: Sequence[str], routes: Sequence[str]) -> Axes:
    axes = _figure(0.55 * len(messages) + 1.1)
    axes.set_yticks(range(len(messages)), [fill(text, 44, max_lines=3) for text in messages])
    axes.set_ylim(len(messages) - 0.5, -0.6)
    axes.tick_params(left=False)
    axes.spines[["top", "right"]].set_visible(False)
    beside = axes.get_yaxis_transform()
    for row, route in enumerate(routes):
        style = {"color": ROUTE_COLOURS[route], "weight": 700, "va": "center"}
        axes.text(1.02, row, route, transform=beside, **style)
    return axes


def _threshold(axes: Axes, value: float, label: str) -> None:
    axes.axvline(value, color=_INK, linestyle="--", linewidth=1)
    axes.text(value, 1.02, label, ha="center", transform=axes.get_xaxis_transform())


def _canvas(height: float, rows: int) -> Axes:
    axes = _figure(height)
    axes.set(xlim=(0, 1), ylim=(rows - 0.2, -0.8))
    axes.set_axis_off()
    return axes


def _box(axes: Axes, x: float, y: float, text: str, colour: str, align: str = "center") -> Text:
    edge = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": colour}
    return axes.text(x, y, text, ha=align, va="center", bbox=edge)


def _arrow(axes: Axes, start: Text, end: Text) -> None:
    line = {"arrowstyle": "-|>", "color": _GREY, "shrinkA": 7, "shrinkB": 7}
    axes.annotate("", (0, 0.5), (1, 0.5), end, start, arrowprops=line)


def _image(axes: Axes, description: str) -> Image:
    """On white, so that it can be read in a dark theme too."""
    png = io.BytesIO()
    axes.figure.savefig(png, dpi=150, metadata={"Software": None})
    return Image(png.getvalue(), width=_PIXELS, alt=description)
