"""A report as one HTML page. A user's text goes only into its tables, never into a plot."""

import base64
import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from lag_router._errors import needs_extra
from lag_router._scoring.vectors import Array
from lag_router._tuning import sections
from lag_router._tuning.report import Report
from lag_router._tuning.table import Table
from lag_router._types import ROUTES

with needs_extra("tuning", "matplotlib"):
    from matplotlib.figure import Figure

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>Routing report</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 46em; margin: 1.5em auto; padding: 0 1em }}
body {{ color: #1a202c; background: white; overflow-wrap: anywhere }}
h2 {{ font-size: 1.25em; margin: 1.8em 0 .3em }}
h3 {{ font-size: 1em; margin: 1.5em 0 0 }}
p {{ margin: .5em 0 }}
code {{ display: block; margin-top: .4em; padding: .5em .7em; background: white; font-size: .9em }}
small, figcaption {{ color: #4a5568; font-size: .85em }}
.verdict, .warning {{ padding: .5em 1em; background: #ebf4ff; border-left: 4px solid #2b6cb0 }}
.warning {{ background: #fffaf0; border-color: #c05621 }}
table {{ border-collapse: collapse; width: 100% }}
th, td {{ border-bottom: 1px solid #ddd; padding: .4em 0; text-align: left; vertical-align: top }}
th {{ font-size: .85em; overflow-wrap: normal; vertical-align: bottom }}
td {{ white-space: pre-wrap; unicode-bidi: plaintext }}
td + td, th + th {{ padding-left: .6em }}
td + td {{ overflow-wrap: normal }}
.about td:first-child {{ white-space: nowrap }}
.about td + td {{ overflow-wrap: anywhere }}
figure {{ display: inline-block; width: 21em; max-width: 100%; margin: 1em 1em 0 0 }}
figure {{ vertical-align: top }}
img {{ width: 100% }}
</style>
<h1>Routing report</h1>
{body}</html>
"""
_BLUE, _GREY = "#2b6cb0", "#a0aec0"


def page(report: Report) -> str:
    """A plot stands for the confusion matrix, whose table is too wide for a phone."""

    def shown(*tables: Table) -> str:
        return "".join(table.html("h2") for table in tables if table.rows)

    parts = [
        report._opening_html(),
        f'<div class="about">{shown(sections.about(report))}</div>\n',
        shown(sections.routes(report), sections.figures(report)),
        *_plots(report),
        shown(sections.sources(report), sections.costs(report), sections.times(report)),
        *(table.html("h3" if table.rows else "h2") for table in sections.mistakes(report)),
        shown(sections.assumptions(report)),
    ]
    return _PAGE.format(body="".join(parts))


def _plots(report: Report) -> Iterator[str]:
    if report.labelled:
        caption = "How many messages of each label took each route. The diagonal is right."
        yield _image("Labels against choices", caption, _confusion, report)
        caption = "Where a pair of bars differs, that route is chosen too often or too seldom."
        yield _image("Share of each route", caption, _shares, report)
    if report.calibration_curve:
        caption = (
            "Each dot is a group of messages, and larger if there are more. Below the line, the "
            "model is surer than it should be."
        )
        yield _image("How sure, and how right", caption, _calibration, report)


def _image(title: str, caption: str, draw: Callable[[Any, Report], None], report: Report) -> str:
    figure = Figure(figsize=(4.2, 3.6), layout="constrained")
    draw(figure.add_subplot(title=title), report)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=160)
    encoded = base64.b64encode(picture.getvalue()).decode()
    image = f'<img alt="{title}" src="data:image/png;base64,{encoded}">'
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"


def _cells(report: Report) -> Array:
    return np.array([list(row.values()) for row in report.confusion.values()])


def _name_routes(axis: Any, report: Report) -> None:
    names = list(report.confusion)
    slant = 30 if len(names) > len(ROUTES) else 0
    axis.set_ticks(range(len(names)), names, fontsize=8, rotation=slant, parse_math=False)


def _confusion(axes: Any, report: Report) -> None:
    cells = _cells(report)
    of_label = cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)
    axes.imshow(of_label, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (down, across), count in np.ndenumerate(cells):
        colour = "white" if of_label[down, across] > 0.5 else "black"
        axes.text(across, down, f"{count:,}", ha="center", va="center", color=colour)
    _name_routes(axes.xaxis, report)
    _name_routes(axes.yaxis, report)
    axes.set(xlabel="Chosen", ylabel="Label")


def _shares(axes: Any, report: Report) -> None:
    at, percent = np.arange(len(report.confusion)), 100 * _cells(report) / report.labelled
    axes.bar(at - 0.2, percent.sum(axis=1), 0.4, color=_GREY, label="Labels")
    axes.bar(at + 0.2, percent.sum(axis=0), 0.4, color=_BLUE, label="Choices")
    _name_routes(axes.xaxis, report)
    axes.set(ylabel="% of labelled rows")
    axes.legend(frameon=False)


def _calibration(axes: Any, report: Report) -> None:
    chances, right, rows = np.array([list(each.values()) for each in report.calibration_curve]).T
    axes.plot([0, 1], [0, 1], "--", color=_GREY)
    axes.scatter(chances, right, s=15 + 250 * rows / rows.sum(), color=_BLUE, clip_on=False)
    axes.set(xlabel="The model's probability for its route", ylabel="Share that was right")
