"""What evaluating and tuning give back."""

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field

from lag_router._config import Config
from lag_router._traffic.rows import Row
from lag_router._tuning import metrics, sections
from lag_router._tuning.table import Table, decimal, percent
from lag_router._tuning.verdict import verdict

MIN_JUDGED = 30  # labelled rows, below which a score is mostly luck
_NAMES = {
    "accuracy": "Accuracy",
    "macro_f1": "Macro-F1",
    "wrong_direct": "Look-ups sent to direct",
    "wrong_clarify": "Clear messages sent to clarify",
    "cost": "Cost of mistakes, a message",
    "source_agreement": "Agreement on the source",
    "capable": "Share given the capable model",
}


class Report(BaseModel):
    """How a router did on traffic, and what that costs. docs/tuning.md defines each figure.

    The scores are None only where prices were given for traffic that has no labels.
    """

    model_config = ConfigDict(frozen=True, protected_namespaces=())

    version: int = 1
    rows: int
    labelled: int
    accuracy: float | None = None
    accuracy_interval: tuple[float, float] | None = None
    baseline: dict[str, Any] | None = None  # the commonest label's route, and its accuracy
    macro_f1: float | None = None
    macro_f1_interval: tuple[float, float] | None = None
    wrong_direct: float | None = None
    wrong_clarify: float | None = None
    calibration_error: float | None
    hops_correlation: float | None
    confusion: dict[str, dict[str, int]] = {}  # by label, then by the route chosen
    by_route: dict[str, dict[str, float | None]] = {}
    source_agreement: float | None = None
    by_source: dict[str, dict[str, int | float]] = {}  # by label: its rows, and our agreement
    shares: dict[str, float]

    llm_calls: int
    llm_calls_saved: dict[str, int]
    cost: dict[str, float] | None = None  # of 1,000 messages
    prices: dict[str, dict[str, float]] = {}
    assumptions: dict[str, Any] = Field({}, repr=False)
    routing_ms: dict[str, dict[str, float]] | None = None

    files: list[str] = []
    options: dict[str, str] = {}  # of the command, that say how to read and route the files
    date: str = ""
    model: str = ""
    model_digest: str = ""
    is_fitted: bool = False
    settings: list[str] = []  # that are not the defaults
    is_shadow: bool = False  # the labels are an old router's choices
    fitted_rows: int = 0
    warnings: list[str] = []

    calibration_curve: list[dict[str, Any]] = Field(repr=False)
    worst_mistakes: list[dict[str, Any]] = Field(repr=False)

    @property
    def verdict(self) -> list[str]:
        """Three sentences: how often it is right, what that saves, and the command to run next."""
        return verdict(self).sentences

    def to_dict(self) -> dict[str, Any]:
        """Return plain JSON types. There is a "cost" only if prices were given."""
        fields = self.model_dump(mode="json", exclude=None if self.cost else {"cost"})
        return fields | {"verdict": self.verdict}

    def to_html(self) -> str:
        """One page, with its plots, that loads nothing."""
        from lag_router._tuning.page import page

        return page(self)

    def _repr_html_(self) -> str:
        return self._opening_html() + "".join(table.html() for table in self._tables())

    def _opening_html(self) -> str:
        warned = (f'<p class="warning"><b>Warning:</b> {escape(w)}</p>\n' for w in self.warnings)
        return f'<div class="verdict">{verdict(self).html()}</div>\n{"".join(warned)}'

    def _tables(self) -> list[Table]:
        parts = (sections.about, sections.routes, sections.figures, sections.confusion)
        more = (sections.sources, sections.costs, sections.assumptions, sections.times)
        tables = (part(self) for part in (*parts, *more))
        return [table for table in tables if table.rows] + sections.mistakes(self)

    def _calls_by_way(self) -> dict[str, float]:
        """For 1,000 messages."""
        saved = {"lag_router": 0, **self.llm_calls_saved}
        return {way: 1000 * (self.llm_calls + more) / self.rows for way, more in saved.items()}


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

    def _with_figure(self, name: str, before: float, after: float) -> Self:
        figures = {"before": self.before | {name: before}, "after": self.after | {name: after}}
        return self.model_copy(update=figures)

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
            if key in self.before and (is_scored or key in ("source_agreement", "capable")):
                show = decimal if key in ("macro_f1", "cost") else percent
                figures.append((name, show(self.before[key]), show(self.after[key])))
        for route in self.after["shares"]:
            before, after = self.before["shares"][route], self.after["shares"][route]
            low, high = metrics.share_interval(after, self.rows)
            shown = f"{after:.1%} (95%: {low:.1%} to {high:.1%})"
            figures.append((f"Share of {route}", percent(before), shown))
        title = f"{self.rows:,} rows, {self.labelled:,} labelled, each held out in turn"
        if self.labelled and not is_scored:
            title += ": too few labels to score"
        numbered = [(str(number), text) for number, text in enumerate(self.worth_labelling, 1)]
        tables = [
            Table(title, ("Figure", "Before", "After"), figures),
            Table("Worth labelling next", ("", "Message"), numbered),
        ]
        return [table for table in tables if table.rows]
