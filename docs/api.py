"""Write api.md from the docstrings of every name in a public module's `__all__`."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe

PAGE = Path(__file__).with_suffix(".md")
_ROOT = PAGE.parents[1]
_PACKAGES = ("lag_router", "langchain_lag_router", "llama_index_lag_router")
_WITHOUT_CONSTRUCTOR = ("Scorer", "LagQuery")  # theirs are private, and LlamaIndex's
_LINE_WIDTH = 100
_OPENING = """\
# API reference

Every public name, with its arguments and its docstring. Anything else is private, and may change.
Methods that a framework defines, such as `invoke` or `query`, work as usual and are not listed. A
class with no call shown takes its fields as keyword arguments.

[Which entry point?](entry-points.md) helps you to choose among these, and the
[glossary](glossary.md) explains the terms.

<!-- Made by ./scripts/reference. To change this page, change the docstrings and run that. -->"""


def page() -> str:
    loader = griffe.GriffeLoader(search_paths=[_ROOT, _ROOT / "integrations"])
    packages = [loader.load(name) for name in _PACKAGES]
    modules = [module for package in packages for module in _public_modules(package)]
    contents = "\n".join(
        f"- [`{module.path}`](#{module.path.replace('.', '')}): "
        + ", ".join(f"`{name}`" for name in module.exports)
        for module in modules
    )
    sections = [paragraph for module in modules for paragraph in _module(module)]
    return "\n\n".join([_OPENING, contents, *filter(None, sections)]) + "\n"


def _public_modules(package: griffe.Module) -> list[griffe.Module]:
    inner = [package[name] for name in sorted(package.members) if not name.startswith("_")]
    return [package, *(each for each in inner if not each.is_alias and each.is_module)]


def _module(module: griffe.Module) -> Iterator[str]:
    yield f"## {module.path}"
    yield _docstring(module)
    for name in module.exports:
        member = module[name].final_target if module[name].is_alias else module[name]
        yield f"### {name}"
        if member.is_class:
            yield from _class(member)
        else:
            yield _call(name, member.parameters) if member.is_function else ""
            yield _docstring(member)


def _class(cls: griffe.Class) -> Iterator[str]:
    members = {name: m for base in [*reversed(cls.mro()), cls] for name, m in base.members.items()}
    public = [m for name, m in members.items() if not name.startswith(("_", "model_config"))]
    constructor = None if cls.name in _WITHOUT_CONSTRUCTOR else members.get("__init__")
    # One that only passes its keywords on says less than the table of fields does.
    if constructor and "fields" not in constructor.parameters:
        yield _call(cls.name, constructor.parameters)
    yield _docstring(cls)
    if rows := [_field(m) for m in public if m.is_attribute and _is_field(m)]:
        yield "\n".join(["| Field | Type | Notes |", "|---|---|---|", *rows])
    for method in public:
        if method.is_function and method.docstring:
            awaited = "await " if "async" in method.labels else ""
            yield f"#### {cls.name}.{method.name}"
            yield _call(f"{awaited}{method.name}", method.parameters)
            yield _docstring(method)


def _is_field(attribute: griffe.Attribute) -> bool:
    """Declared in the class's body, or a property, rather than set on `self` along the way."""
    return attribute.annotation is not None and attribute.name != "config_specs"


def _field(field: griffe.Attribute) -> str:
    cells = f"`{field.name}`", f"`{field.annotation}`", " ".join(_docstring(field).split())
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _call(name: str, parameters: griffe.Parameters) -> str:
    kinds, written = griffe.ParameterKind, []
    for parameter in parameters:
        if parameter.kind is kinds.keyword_only and not any(w.startswith("*") for w in written):
            written.append("*")
        if stars := {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(parameter.kind):
            written.append(stars + parameter.name)
        elif parameter.name not in ("self", "cls"):
            written.append(parameter.name + (f"={parameter.default}" if parameter.default else ""))
    call = f"{name}({', '.join(written)})"
    if len(call) > _LINE_WIDTH:
        call = "\n".join([f"{name}(", *(f"    {each}," for each in written), ")"])
    return f"```text\n{call}\n```"


def _docstring(member: griffe.Object) -> str:
    text = member.docstring.value if member.docstring else ""
    return re.sub(r"\bdocs/([\w-]+\.md)", r"[\1](\1)", text)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
