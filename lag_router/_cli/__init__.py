"""The `lag-router` command."""

import io
import signal
import sys
import warnings
from typing import Any

import typer

from lag_router._cli.ask import ask
from lag_router._cli.route import route
from lag_router._cli.terminal import complain
from lag_router._cli.tune import calibrate, evaluate, fit
from lag_router._errors import LagRouterError

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(route)
app.command()(ask)
app.command("eval")(evaluate)
app.command()(calibrate)
app.command()(fit)


@app.callback()
def _about() -> None:
    """Decide what a message needs: a direct answer, a look-up, several, or a question back."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every console can encode τ
    warnings.showwarning = _show_warning
    # Exiting, unlike dying, removes the draft of a file.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app()
    except LagRouterError as error:
        complain(f"Error: {error}")
        sys.exit(2)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    complain(f"Warning: {message}")
