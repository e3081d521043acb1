"""Every entry point of the frameworks that are installed, for the contract suite.

An entry takes (models, search, router) and gives (sync call, async call), from a message to the
route and the halt. It gives None for what that entry point doesn't report.
"""

import asyncio
from importlib import import_module
from importlib.util import find_spec
from typing import Any, NamedTuple

from lag_router import Pipeline

# CI also runs the suite where only one framework is installed, at its oldest version.
_NEEDS = {"langchain_core": "runnables", "langchain": "graphs", "llama_index": "llama_index"}


class Models(NamedTuple):
    script: Any
    server: Any = None  # with one, the models are the frameworks' real OpenAI clients


def both(target, method, read, wrap=str):
    async def awaited(message):
        return read(await getattr(target, f"a{method}")(wrap(message)))

    return lambda message: read(getattr(target, method)(wrap(message))), awaited


def only_async(call):
    return lambda message: asyncio.run(call(message)), call


def of_fields(fields):
    return fields["decision"].route, fields["halt"]


def unreported(_):
    return None, None


def pipeline(models, search, router):
    built = Pipeline(models.script, search, router=router)
    return both(built, "ask", lambda answer: of_fields(vars(answer)))


def entries(kind):
    """ANSWERING, DECIDING, AGENTS or SEARCHING."""
    modules = [import_module(f"entries_{name}") for need, name in _NEEDS.items() if find_spec(need)]
    own = [pipeline] if kind == "ANSWERING" else []
    return [*own, *(entry for module in modules for entry in getattr(module, kind, ()))]
