"""The [sources] section. benchmarks/sources fitted its numbers, with MiniLM."""

from typing import Annotated

from pydantic import Field

from lag_router._config.sections import Number, Section, Share


class SourceChoice(Section):
    margin: Share = 0.04
    off_topic_below: Annotated[Number, Field(ge=-1, le=1)] = 0.1
    off_topic: str = "retrieve"  # or "direct", "refuse", or a source's name
