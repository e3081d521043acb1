"""What evaluating and tuning give back, and the tables that show it."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field

from lag_router._config import Config
from lag_router._traffic.rows import Row
from lag_router._tuning import metrics

MIN_JUDGED = 30  # labelled rows, below which a score is mostly luck
_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "wrong_direct": "Look-ups sent to direct",
    "wrong_clarify": "Clear messages sent to clarify",
    "cost": "Cost of mistakes, a message",
    "source_agreement": "Agreement on the source",
    "llm_router": "An LLM that picks the same routes",
    "always_decompose": "Always decomposing",
    "always_retrieve": "Always retrieving once",
}


class Table(NamedTuple):
    """Plain strings, for a terminal or a page to escape."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>\n"

        body = line("th", self.header) + "".join(line("td", cells) for cells in self.rows)
        # The class keeps Jupyter from typesetting what lies between a user's dollar signs.
        return f'<h3>{escape(self.title)}</h3><table class="tex2jax_ignore">{body}</table>\n'


class Report(BaseModel):
    """How a router did on labelled traffic. docs/tuning.md defines each figure."""

    model_config = ConfigDict(frozen=True)

    version: int = 1
    rows: int
    labelled: int
    accuracy: float
    macro_f1: float
    macro_f1_interval: tuple[float, float]
    wrong_direct: float | None
    wrong_clarify: float | None
    calibration_error: float | None
    hops_correlation: float | None
    confusion: dict[str, dict[str, int]]  # by label, then by the route chosen
    by_route: dict[str, dict[str, float | None]]
    source_agreement: float | None = None
    by_source: dict[str, dict[str, int | float]] = {}  # by label: its rows, and our agreement
    shares: dict[str, float]
    llm_calls: int
    llm_calls_saved: dict[str, int]
    calibration_curve: list[dict[str, Any]] = Field(repr=False)
    worst_mistakes: list[dict[str, Any]] = Field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types."""
        return self.model_dump(mode="json")

    def to_html(self) -> str:
        """One page, with its plots, that loads nothing."""
        from lag_router._tuning.page import page

        return page(self)

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())

    def _tables(self) -> list[Table]:
        low, high = self.macro_f1_interval
        figures = [
            (_NAMES["accuracy"], _percent(self.accuracy)),
            (_NAMES["macro_f1"], f"{self.macro_f1:.3f} (95%: {low:.3f} to {high:.3f})"),
            (_NAMES["wrong_direct"], _percent(self.wrong_direct)),
            (_NAMES["wrong_clarify"], _percent(self.wrong_clarify)),
            ("Calibration error", _decimal(self.calibration_error)),
            ("Rank correlation of load with hops", _decimal(self.hops_correlation)),
        ]
        matrix = [
            (label, *(f"{n:,}" for n in row.values()), _decimal(self.by_route[label]["f1"]))
            for label, row in self.confusion.items()
        ]
        sources = [
            (name, f"{each['rows']:,}", _percent(each["agreement"]))
            for name, each in self.by_source.items()
        ]
        agreed = f"{_NAMES['source_agreement']}: {_percent(self.source_agreement)}"
        calls = []
        for name, saved in self.llm_calls_saved.items():
            total = self.llm_calls + saved
            calls.append((_NAMES[name], f"{total:,}", f"{saved:,} ({saved / total:.0%})"))
        mistakes = [(m["label"], m["route"], m["message"]) for m in self.worst_mistakes]
        tables = [
            Table(f"{self.rows:,} rows, {self.labelled:,} labelled", ("Figure", "Value"), figures),
            Table("Labels down, choices across", ("", *self.confusion, "F1"), matrix),
            Table(agreed, ("Source", "Rows", "Agreement"), sources),
            Table(f"About {self.llm_calls:,} LLM calls", ("Baseline", "Calls", "Saved"), calls),
            Table("The worst mistakes", ("Label", "Chosen", "Message"), mistakes),
        ]
        return [table for table in tables if table.rows]


class Tuning(BaseModel):
    """New settings, with figures from rows that were held out when they were fitted."""

    model_config = ConfigDict(frozen=True)

    version: int = 1
    config: Config = Field(exclude=True, repr=False)
    rows: int
    labelled: int
    before: dict[str, Any]
    after: dict[str, Any]
    worth_labelling: list[str] = []

    @classmethod
    def _of(
        cls,
        config: Config,
        rows: Sequence[Row],
        before: Sequence[str],
        after: Sequence[str],
        costs: Mapping[str, float] = metrics.COSTS,
    ) -> Self:
        names = metrics.names_among([*before, *after, *(row.route for row in rows)])
        wanted = metrics.numbered([row.route for row in rows], names)
        known = wanted >= 0

        def figures(routes: Sequence[str]) -> dict[str, Any]:
            chosen = metrics.numbered(routes, names)
            found: dict[str, Any] = {}
            if known.any():
                found = metrics.headline(wanted[known], chosen[known], names)
                mistakes = metrics.mistake_costs(wanted, chosen, costs, names)
                found["cost"] = float(mistakes[known].mean())
            return found | {"shares": metrics.shares(chosen, names)}

        counts = {"rows": len(rows), "labelled": int(known.sum())}
        return cls.model_validate(
            {"config": config, "before": figures(before), "after": figures(after), **counts}
        )

    def _without_scores(self) -> Self:
        before, after = (
            dict.fromkeys(each) | {"shares": each["shares"]} for each in (self.before, self.after)
        )
        return self.model_copy(update={"before": before, "after": after})

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types, without the config."""
        return self.model_dump(mode="json")

    def _repr_html_(self) -> str:
        return "".join(table.html() for table in self._tables())

    def _tables(self) -> list[Table]:
        figures = []
        is_scored = self.labelled >= MIN_JUDGED and self.before["accuracy"] is not None
        for key, name in _NAMES.items():
            if key in self.before and (is_scored or key == "source_agreement"):
                show = _decimal if key in ("macro_f1", "cost") else _percent
                figures.append((name, show(self.before[key]), show(self.after[key])))
        for route in self.after["shares"]:
            before, after = self.before["shares"][route], self.after["shares"][route]
            low, high = metrics.share_interval(after, self.rows)
            shown = f"{after:.1%} (95%: {low:.1%} to {high:.1%})"
            figures.append((f"Share of {route}", _percent(before), shown))
        title = f"{self.rows:,} rows, {self.labelled:,} labelled, each held out in turn"
        if self.labelled and not is_scored:
            title += ": too few labels to score"
        numbered = [(str(number), text) for number, text in enumerate(self.worth_labelling, 1)]
        tables = [
            Table(title, ("Figure", "Before", "After"), figures),
            Table("Worth labelling next", ("", "Message"), numbered),
        ]
        return [table for table in tables if table.rows]


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.1%}"


def _decimal(value: float | None) -> str:
    return "n/a" if value is None else f"{value:.3f}"
