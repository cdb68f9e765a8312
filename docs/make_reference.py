"""Write reference.md from the docstrings of the public names: `python docs/make_reference.py`."""

import inspect
import re
from pathlib import Path

from docstring_parser import DocstringStyle, parse

import rankgrowth as rg

PAGE = Path(__file__).with_name("reference.md")
# Section titles by module prefix, in page order.
TOPICS = {
    "graphstore": "Graphs and stores",
    "growth.rules": "Rules",
    "growth": "Growth",
    "agents": "Agents",
    "inference": "Inference",
    "estimators": "Crawls",
    "experiments": "Experiments",
}
MANUAL_PAGES = [
    page for page in PAGE.parent.glob("*.md") if page.stem not in ("reference", "architecture")
]
NAMES_IN_MANUAL = {
    name for page in MANUAL_PAGES for name in re.findall(r"[.`]([a-z]\w*)", page.read_text("utf-8"))
}
HEADER = """# Reference

`docs/make_reference.py` writes this page from the docstrings. `help(rg.grow)` also gives
examples, references, and each method's parameters.
"""


def unwrap_text(text):
    return " ".join(text.replace("``", "`").split())


def format_signature(name, target):
    """Format the signature, without annotations and private parameters."""
    displayed = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(target).parameters.values()
        if parameter.name != "self" and not parameter.name.startswith("_")
    ]
    return f"{name}{inspect.Signature(displayed)}".replace("<class '", "").replace("'>", "")


def format_members(cls):
    """Yield a line for each member that the manual uses and no other entry documents."""
    documented_classes = [base for base in cls.__mro__[1:] if base.__name__ in rg.__all__]
    documented_classes += [rg.Graph] * (cls is rg.Neo4jStore)
    for name, member in inspect.getmembers_static(cls):
        member = getattr(member, "__func__", member)
        function = getattr(member, "fget", None) or getattr(member, "func", member)
        is_project_member = str(getattr(function, "__module__", "")).startswith("rankgrowth.")
        if (
            name not in NAMES_IN_MANUAL
            or not is_project_member
            or any(hasattr(base, name) for base in documented_classes)
        ):
            continue
        if text := inspect.getdoc(getattr(cls, name)):
            is_value = not callable(getattr(cls, name))
            displayed = name if is_value else format_signature(name, getattr(cls, name))
            yield f"- `.{displayed}`: {unwrap_text(text.partition(chr(10) * 2)[0])}"


def format_entry(name):
    target = getattr(rg, name)
    text = parse(inspect.getdoc(target), DocstringStyle.NUMPYDOC)
    items = [
        f"- `{'.' * (item.args[0] == 'attribute')}{item.arg_name}`"
        f"{f' ({item.type_name})' if item.type_name else ''}: {unwrap_text(item.description or '')}"
        for item in text.params
    ]
    if text.returns:
        items.append(
            f"- Returns {text.returns.type_name}. {unwrap_text(text.returns.description or '')}"
        )
    has_signature = inspect.isfunction(target) or any(
        item.args[0] == "param" for item in text.params
    )
    items += format_members(target) if inspect.isclass(target) else []
    summary = unwrap_text(f"{text.short_description} {text.long_description or ''}")
    blocks = (
        f"### {name}",
        f"`rg.{format_signature(name, target)}`" if has_signature else "",
        summary,
    )
    return "\n\n".join(filter(None, [*blocks, "\n".join(map(str.rstrip, items))])) + "\n"


def build_reference():
    parts, remaining = [HEADER], sorted(rg.__all__, key=str.lower)
    for prefix, title in TOPICS.items():
        names = [
            n for n in remaining if getattr(rg, n).__module__.startswith(f"rankgrowth.{prefix}")
        ]
        remaining = [name for name in remaining if name not in names]
        parts += [f"## {title}\n", *map(format_entry, names)]
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(build_reference(), encoding="utf-8")
