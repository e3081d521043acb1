"""Labels that name a source, or a route of the application's own."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from lag_router._calls import awaited
from lag_router._own_routes.claims import Claimer
from lag_router._routing.engine import Engine
from lag_router._scoring.embeddings import as_embedder
from lag_router._scoring.taught import Label
from lag_router._sources.choose import Chooser
from lag_router._traffic.reader import Traffic, read
from lag_router._traffic.rows import Row, plain
from lag_router._types import ROUTES, Decision


def rows_for(engine: Engine, traffic: Traffic) -> Iterator[Row]:
    """With each source spelt as the router spells it. One that it lacks is no label."""
    spelt = {plain(name): name for name in engine.chooser.names}
    unknown: Counter[str] = Counter()
    for row in read(traffic, routes=engine.routes):
        if row.source and spelt:
            unknown.update([] if plain(row.source) in spelt else [row.source])
            row = row._replace(source=spelt.get(plain(row.source)))
        yield row
    if unknown:
        warnings.warn(
            f"{unknown.total():,} rows name a source that the router lacks, such as "
            f"{unknown.most_common(1)[0][0]!r:.60}, so their source is ignored.",
            stacklevel=1,
        )


def is_known(route: str | None, engine: Engine) -> bool:
    return route is None or route in ROUTES or route in engine.routes


def our_choice(row: Row, decision: Decision, engine: Engine) -> tuple[str, str | None]:
    """A command has no routes or sources that were given in code, so it goes by a shadow row."""
    route, source = row.recorded or (None, None)
    return (
        route if route and not is_known(route, engine) else decision.route,
        decision.source if engine.chooser.sources else source,
    )


def agreement(pairs: Iterable[tuple[str | None, str | None]]) -> dict[str, Any]:
    """From each row's label and our source. It counts the rows where both name one."""
    both = Counter((label, ours) for label, ours in pairs if label and ours)
    labelled = Counter(label for label, _ in both.elements())
    by_source = {
        name: {"rows": rows, "agreement": both[name, name] / rows}
        for name, rows in sorted(labelled.items())
    }
    agreed = sum(both[name, name] for name in labelled)
    return {"source_agreement": agreed / both.total() if both else None, "by_source": by_source}


class Destinations:
    """A router's sources and own routes, to be tried with other labels."""

    def __init__(self, engine: Engine) -> None:
        self._sources = engine.chooser.sources
        self._routes = engine.claimer.routes if engine.claimer else ()
        embedder = engine.chooser.embedder
        self._embedder = None if embedder is None else _remembering(as_embedder(embedder))

    def taught(self, engine: Engine, labels: Sequence[Label]) -> Engine:
        gateway, embedder = engine.gateway, self._embedder
        chooser = Chooser(self._sources, embedder, None, engine.config, gateway, labels)
        claimer = Claimer(self._routes, embedder, gateway, labels) if self._routes else None
        return replace(engine, chooser=chooser, claimer=claimer)


def _remembering(embedder: Any) -> Any:
    """So that a row is embedded once, however many trials it is in."""
    known: dict[str, Any] = {}

    def embed(texts: list[str]) -> list[Any]:
        if missing := [text for text in dict.fromkeys(texts) if text not in known]:
            known.update(zip(missing, awaited(embedder(missing)), strict=True))
        return [known[text] for text in texts]

    return embed
