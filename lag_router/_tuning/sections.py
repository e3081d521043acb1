"""A report's tables, each with the words that a newcomer needs to read it."""

import json
from itertools import groupby
from typing import TYPE_CHECKING

from lag_router._manifest import PRESETS
from lag_router._tuning.mistakes import harm, kind_of
from lag_router._tuning.prices import Assumptions
from lag_router._tuning.table import Table, amount, decimal, percent
from lag_router._tuning.verdict import difference

if TYPE_CHECKING:
    from lag_router._tuning.report import Report

_ROUTES = {
    "direct": "Answer with no search",
    "retrieve": "Search once, then answer",
    "decompose": "Search several times, then answer",
    "clarify": "Ask the person what they mean",
}
_WAYS = {
    "lag_router": ("lag-router", "Each message gets its route, and the model that it needs"),
    "llm_router": ("An LLM as the router", "The same, after one more call to choose the route"),
    "always_retrieve": ("Always retrieving", "No router: one model, one search for every message"),
    "always_decompose": ("Always decomposing", "No router: one model, several searches each time"),
}


def about(report: "Report") -> Table:
    kind = "the shipped model " if report.model in PRESETS else ""
    fitted = ", fitted to your labels" if report.is_fitted else ""
    changed = f"the defaults, but for {'; '.join(report.settings)}"
    settings = changed if report.settings else "the defaults"
    config_file = report.options.get("--config")
    rows = [
        ("File", ", ".join(report.files) or "none: the rows came from Python"),
        ("Messages", f"{report.rows:,}, of which {report.labelled:,} have a label"),
        ("Date", report.date),
        ("Model", f"{kind}“{report.model}”{fitted} (checksum {report.model_digest})"),
        ("Config", f"{config_file}: {settings}" if config_file else settings),
    ]
    return Table("What was measured", (), rows)


def routes(report: "Report") -> Table:
    names = list(report.shares)
    glosses = [_ROUTES.get(name, "A route of your own") for name in names]
    note = "A route is what lag-router does with a message. “Share” is how many it sends there."
    header, rows = ["Route", "Share"], [[name, percent(report.shares[name])] for name in names]
    if report.labelled:
        label = "your old router chose" if report.is_shadow else "your file says is right"
        note += (
            f" A message's label is the route that {label}. Of the messages with that label, "
            "“Found” were sent there. Of those sent there, “Right” have that label."
        )
        header += ["Found", "Right"]
        for row, name in zip(rows, names, strict=True):
            row += [percent(report.by_route[name][key]) for key in ("recall", "precision")]
    return Table("Where the messages go", header, rows, note, glosses)


def figures(report: "Report") -> Table:
    found = []
    if report.accuracy_interval and report.macro_f1_interval:
        accuracy = "{:.1%} to {:.1%}".format(*report.accuracy_interval)
        low, high = report.macro_f1_interval  # they meet where no row is wrong, however few
        expected = f" With more rows, expect {low:.3f} to {high:.3f}." if low < high else ""
        found = [
            (
                ("Accuracy", percent(report.accuracy)),
                f"Messages that took their label's route. With more rows, expect {accuracy}.",
            ),
            (
                ("Macro-F1", decimal(report.macro_f1)),
                "A score from 0 to 1 in which a rare route counts as much as a common one."
                + expected,
            ),
            (
                ("Look-ups sent to direct", percent(report.wrong_direct)),
                "Messages that need a search and get none, so that the answer may be invented.",
            ),
            (
                ("Clear messages sent to clarify", percent(report.wrong_clarify)),
                "Messages that could be answered and get a question back.",
            ),
            (
                ("Calibration error", decimal(report.calibration_error)),
                "The gap between how sure the model is and how often it is right. 0 is best.",
            ),
            (
                ("Rank correlation of load with hops", decimal(report.hops_correlation)),
                "Whether the load, lag-router's estimate of a message's work, rises with the "
                "number of searches in your hops column. 1 is best.",
            ),
        ]
    shown = [(row, gloss) for row, gloss in found if row[1] != "n/a"]
    rows, glosses = [row for row, _ in shown], [gloss for _, gloss in shown]
    title = "How often it agrees" if report.is_shadow else "How often it is right"
    return Table(title, (), rows, "Each range holds with 95% confidence.", glosses)


def confusion(report: "Report") -> Table:
    rows = [
        (label, *(f"{count:,}" for count in counts.values()), decimal(report.by_route[label]["f1"]))
        for label, counts in report.confusion.items()
    ]
    note = (
        "F1 joins a route's “Found” and “Right” in one score. Macro-F1 is its mean, over the "
        "routes that some message has for its label."
    )
    return Table("Labels down, choices across", ("", *report.confusion, "F1"), rows, note)


def sources(report: "Report") -> Table:
    rows = [
        (name, f"{each['rows']:,}", percent(each["agreement"]))
        for name, each in report.by_source.items()
    ]
    title = f"Agreement on the source: {percent(report.source_agreement)}"
    note = "A source is a place to search. This is how often lag-router chose the labelled one."
    return Table(title, ("Source", "Rows", "Agreement"), rows, note)


def costs(report: "Report") -> Table:
    calls, cost = report._calls_by_way(), report.cost
    compared, less = (cost, "less") if cost else (calls, "fewer")
    rows = [
        (
            name,
            f"{calls[way]:,.0f}",
            *([amount(cost[way])] if cost else []),
            "" if way == "lag_router" else difference(compared["lag_router"], compared[way], less),
        )
        for way, (name, _) in _WAYS.items()
    ]
    note = (
        "These are estimates, from your config and the assumptions below. Beside the answer, a "
        "message may take LLM calls to plan several searches, to read each result, or to rewrite "
        "a follow-up. "
    )
    if report.llm_calls > report.rows:
        note += "The setting reasoning.one_call = true does without those. "
    if cost:
        prices = (
            f"{n} {p['input']:g} in and {p['output']:g} out" for n, p in report.prices.items()
        )
        note += (
            f"Costs are in your currency. A million tokens cost: {'; '.join(prices)}. A saving "
            "may come from giving easy messages to the cheaper model. If you will use only "
            "one, give its price for both."
        )
    else:
        note += (
            "To see money, give what a million tokens cost with each of your models: "
            "--price cheap=INPUT/OUTPUT --price capable=INPUT/OUTPUT."
        )
    header = ("", "LLM calls", *(["Cost"] if cost else []), "lag-router, by comparison")
    return Table("What 1,000 messages cost", header, rows, note, [g for _, g in _WAYS.values()])


def times(report: "Report") -> Table:
    timed = report.routing_ms or {}
    names = {"old_router": "Your old router", "lag_router": "lag-router"}
    rows = [
        (names[who], *(f"{amount(ms[key])} ms" for key in ("median", "p95")))
        for who, ms in timed.items()
    ]
    note = ""
    if timed:
        saved = timed["old_router"]["median"] - timed["lag_router"]["median"]
        note = (
            f"By switching, the typical message waits {amount(abs(saved))} ms "
            f"{'less' if saved >= 0 else 'longer'}. Both routers were timed in your application, "
            "on the same messages. Half are quicker than “Typical”, and 95% than “Slow”."
        )
    return Table("How long routing takes", ("", "Typical", "Slow"), rows, note)


def mistakes(report: "Report") -> list[Table]:
    """A heading, and then a table for each kind."""
    if not report.worst_mistakes:
        return []
    title = "Where the two routers differ" if report.is_shadow else "Mistakes"
    note = "A random sample of each kind, with the dangerous kinds first."
    if report.is_shadow:
        note += " Your old router may be the one that is wrong, so read them before you tune."
    tables = [Table(title, (), [], note)]
    for (label, route), group in groupby(report.worst_mistakes, kind_of):
        shown = list(group)
        title = f"Labelled {label}, sent to {route}: {len(shown)} of "
        title += f"{report.confusion[label][route]:,}"
        earlier = (
            "\n".join(f"Earlier, {turn['role']}: {turn['content']}" for turn in each["history"])
            for each in shown
        )
        rows = [(each["message"],) for each in shown]
        tables.append(Table(title, (), rows, harm((label, route)), list(earlier)))
    return tables


def assumptions(report: "Report") -> Table:
    rows = [(name, json.dumps(value).strip('"')) for name, value in report.assumptions.items()]
    glosses = [Assumptions.model_fields[name].description or "" for name in report.assumptions]
    note = (
        "Change one as in --assume answer_tokens=400. A token is a piece of text that LLMs charge "
        "by, taken as four bytes. Every search is taken to find something, and a route of your own "
        "to cost one answer. Searching itself is not priced."
    )
    return Table("What the costs assume", (), rows, note, glosses)
