"""A report in three sentences: how often we are right, what that saves, and what to run next."""

import shlex
from html import escape
from typing import TYPE_CHECKING, NamedTuple

from lag_router._tuning.table import amount

if TYPE_CHECKING:
    from lag_router._tuning.report import Report

ENOUGH_LABELS = 100
_GOOD_ACCURACY, _RARELY = 0.9, 0.05
_ROUTE = "route (answer at once, search once, search several times, or ask back)"
_DOING = {
    "direct": "answering at once",
    "retrieve": "searching once",
    "decompose": "searching several times",
    "clarify": "asking back",
}


class Verdict(NamedTuple):
    quality: str
    savings: str
    advice: str
    command: str

    @property
    def sentences(self) -> list[str]:
        return [self.quality, self.savings, f"{self.advice}: {self.command}"]

    def html(self) -> str:
        command = f"{escape(self.advice)}: <code>{escape(self.command)}</code>"
        return f"<p>{escape(self.quality)}</p>\n<p>{escape(self.savings)}</p>\n<p>{command}</p>\n"


def verdict(report: "Report") -> Verdict:
    advice, command = _next_step(report)
    return Verdict(_quality(report), _savings(report), advice, shlex.join(["lag-router", *command]))


def difference(ours: float, theirs: float, less: str = "less") -> str:
    """In words, since "saved -375" means nothing to anyone."""
    if ours == theirs:
        return "the same"
    if not theirs:
        return "more"
    share = abs(ours / theirs - 1)
    return f"{share:.{int(share < 0.095)}%} {less if ours < theirs else 'more'}"


def _quality(report: "Report") -> str:
    if report.accuracy is None or report.baseline is None:
        return (
            f"None of the {report.rows:,} messages is labelled with its right {_ROUTE}, so how "
            "often lag-router chooses it is unknown."
        )
    commonest = report.baseline["route"]
    always = f"always {_DOING.get(commonest, f'choosing “{commonest}”')} would"
    score = f"for {report.accuracy:.0%} of {report.labelled:,}"
    baseline = f"for {report.baseline['accuracy']:.0%}"
    if report.is_shadow:
        return (
            f"lag-router chose the same {_ROUTE} as your old router {score} messages, where "
            f"{always} agree {baseline}."
        )
    return (
        f"lag-router chose the right {_ROUTE} {score} labelled messages, where {always} be right "
        f"{baseline}."
    )


def _savings(report: "Report") -> str:
    if report.cost:
        figures, less = report.cost, "less"
        model = f" and the {report.assumptions['single_model']} model"
        opening = f"At your prices, 1,000 messages cost about {amount(figures['lag_router'])}"
    else:
        figures, less = report._calls_by_way(), "fewer"
        model = ""
        opening = f"1,000 messages take about {figures['lag_router']:,.0f} LLM calls"
    llm_router, no_router = (
        difference(figures["lag_router"], figures[way], less)
        for way in ("llm_router", "always_retrieve")
    )
    return (
        f"{opening}: {_than(llm_router)} with an LLM as the router, and {_than(no_router)} with "
        f"one search{model} for every message."
    )


def _than(comparison: str) -> str:
    return f"{comparison} {'as' if comparison == 'the same' else 'than'}"


def _next_step(report: "Report") -> tuple[str, list[str]]:
    files = report.files or ["messages.csv"]
    options = [word for pair in report.options.items() for word in pair]
    if report.fitted_rows:
        advice = "Next, label messages that the model was not fitted on, and measure it on those"
        return advice, ["eval", "new.csv", *options]
    if report.is_shadow and report.labelled < ENOUGH_LABELS:
        advice = f"Next, let the shadow file grow to {ENOUGH_LABELS} messages or more, and run"
        return advice, ["eval", *files, *options]
    if report.accuracy is None or report.labelled < ENOUGH_LABELS:
        # For a file that has labels, the spreadsheet would hold our choices in their place.
        export = "export other messages as more.csv, and " if report.labelled else ""
        advice = (
            f"Next, {export}label {ENOUGH_LABELS} messages or more, by correcting the route column "
            "of the spreadsheet that this writes, and deleting the rows that you don't check"
        )
        kept = [w for pair in report.options.items() if pair[0] != "--label-column" for w in pair]
        file = "more.csv" if report.labelled else files[0]
        return advice, ["route", "--file", file, *kept, "-o", "to-label.csv"]
    if report.accuracy < _GOOD_ACCURACY or (report.wrong_direct or 0) > _RARELY:
        whose = "your old router's choices" if report.is_shadow else "your labels"
        folder = report.model if report.is_fitted else "tuned"
        earlier = [folder] if report.is_fitted else []
        return f"Next, teach it {whose}", ["fit", *earlier, *files, *options, "-o", folder]
    advice = "Next, switch it on, and let your tests check that it stays this good"
    floor = f"accuracy={report.accuracy - 0.03:.2f}"
    return advice, ["eval", *files, *options, "--fail-under", floor]
