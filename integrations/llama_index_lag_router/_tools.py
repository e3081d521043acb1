"""Which of a router's tools serve which route."""

from collections.abc import Mapping, Sequence

from llama_index.core.tools import BaseTool, ToolMetadata

from lag_router._kit import ROLES, InputError

Tool = str | int | BaseTool | ToolMetadata
Tools = Tool | Sequence[Tool] | None


def as_tools(route: str, given: Tools) -> list[str | int | ToolMetadata]:
    listed = [] if given is None else given if isinstance(given, list | tuple) else [given]
    targets = [target.metadata if isinstance(target, BaseTool) else target for target in listed]
    for target in targets:
        if isinstance(target, bool) or not isinstance(target, str | int | ToolMetadata):
            raise InputError(
                f"{route}= takes a tool, its name or its position, or a list of those, "
                f"not {type(target).__name__}."
            )
    return targets  # type: ignore[return-value]


def assign(
    targets: Mapping[str, Sequence[str | int | ToolMetadata]], tools: Sequence[ToolMetadata]
) -> dict[str, list[int]]:
    """Stated targets come first, then tools named after a route. The rest serve `retrieve`."""
    serving = {route: [_position(route, t, tools) for t in targets[route]] for route in ROLES}
    stated = {position for positions in serving.values() for position in positions}
    free = {position: tool.name for position, tool in enumerate(tools) if position not in stated}
    for route in ROLES:
        if not targets[route]:
            serving[route] = [position for position, name in free.items() if name == route]
    if not targets["retrieve"]:
        serving["retrieve"] += [position for position, name in free.items() if name not in ROLES]
    if not serving["retrieve"]:
        raise InputError(
            f"No tool is left to serve retrieve. The tools are {_listed(tools)}. "
            "Add one, or choose one with LagSelector(retrieve=...)."
        )
    return serving


def _position(route: str, target: str | int | ToolMetadata, tools: Sequence[ToolMetadata]) -> int:
    if isinstance(target, int):
        # LlamaIndex would take -1 for the last tool, and hide the mistake.
        fits = [target] if 0 <= target < len(tools) else []
    elif isinstance(target, str):
        fits = [position for position, tool in enumerate(tools) if tool.name == target]
    else:
        # Tools made with defaults are all equal, so identity is tried first.
        fits = [position for position, tool in enumerate(tools) if tool is target]
        fits = fits or [position for position, tool in enumerate(tools) if tool == target]
    if len(fits) != 1:
        shown = target.name if isinstance(target, ToolMetadata) else target
        raise InputError(
            f"{route}={shown!r} fits {len(fits) or 'none'} of the tools, which are "
            f"{_listed(tools)}. Give a name that only one has, a position or the tool itself."
        )
    return fits[0]


def _listed(tools: Sequence[ToolMetadata]) -> str:
    return ", ".join(f"{at}: {tool.name!r}" for at, tool in enumerate(tools)) or "none"
