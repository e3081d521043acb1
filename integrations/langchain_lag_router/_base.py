"""What our Runnables share."""

from typing import Any, TypeVar

from langchain_core.runnables import RunnableSerializable
from pydantic import ConfigDict, ValidationError

from lag_router import Router
from lag_router._errors import InputError
from lag_router._routing.router import router_or_default
from lag_router._types import Route

Output = TypeVar("Output")


class RoutedRunnable(RunnableSerializable[Any, Output]):
    # Without "forbid", a misspelt branch would be dropped in silence.
    model_config = ConfigDict(extra="forbid", arbitrary_types_allowed=True)

    router: Router = None  # type: ignore[assignment]
    force: Route | None = None
    key: str | None = None
    """Where a dict input holds the message, if not under one of the usual keys."""

    def __init__(self, *, router: Router | None = None, **fields: Any) -> None:
        try:
            super().__init__(router=router_or_default(router), **fields)
        except ValidationError as error:
            problems = "; ".join(f"{p['loc'][0]}: {p['msg']}" for p in error.errors())
            takes = ", ".join(type(self).model_fields)
            raise InputError(f"{type(self).__name__}: {problems}. It takes {takes}.") from None
