"""A report as one HTML page. A user's text goes only into its tables, never into a plot."""

import base64
import io
from collections.abc import Callable
from typing import Any

import numpy as np

from lag_router._errors import needs_extra
from lag_router._scoring.vectors import Array
from lag_router._tuning.report import Report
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
body {{ font: 16px/1.5 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }}
table {{ border-collapse: collapse }}
th, td {{ border-bottom: 1px solid #ddd; padding: .3em 1.5em .3em 0; text-align: left }}
td {{ vertical-align: top; unicode-bidi: plaintext }}
td:last-child {{ white-space: pre-wrap; overflow-wrap: anywhere; min-width: 3em }}
img {{ width: 21em; max-width: 100%; margin-top: 1.5em }}
</style>
<h1>Routing report</h1>
{body}
<p>LLM calls are counted, not measured: one a message, but for a decomposition a plan, a reading for
each hop (two where none is given) and the answer.</p>
</html>
"""
_BLUE, _GREY = "#2b6cb0", "#a0aec0"


def page(report: Report) -> str:
    plots = {"Confusion matrix": _confusion, "Share of each route": _shares}
    if report.calibration_curve:
        plots["Calibration"] = _calibration
    first, *rest = (table.html() for table in report._tables())
    images = (_image(title, draw, report) for title, draw in plots.items())
    return _PAGE.format(body="".join([first, *images, *rest]))


def _image(title: str, draw: Callable[[Any, Report], None], report: Report) -> str:
    figure = Figure(figsize=(4.2, 3.6), layout="constrained")
    draw(figure.add_subplot(title=title), report)
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=160)
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{title}" src="data:image/png;base64,{encoded}">'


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
