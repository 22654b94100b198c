"""Extract from a release's manual what it shows that a program can do.

`python tests/support/documented.py N` records that of release N in tests/stores/manual-N.toml. It
reads the checkout from which jostle is imported.
"""

import ast
import inspect
import json
import re
import sys
import textwrap
from collections import defaultdict
from pathlib import Path

import jostle

STORES = Path(__file__).parents[1] / "stores"
FOR_CONTRIBUTORS = ("architecture.md", "performance.md")
NO_FLAGS = ("--dashboard-address", "--no-")
"""One is Dask's, and the other only begins flags."""

BLOCK = re.compile(r"^```(\S*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
LISTS = {
    "In `Comparison` and the JSON": "comparison",
    "In the `releases` folder": "history",
    "In `deploy/`": "deploy",
    "Extra": "extras",
}
"""The manual's tables whose first column is a list of names, by their first heading."""


def spans(text):
    return [" ".join(each.split()) for each in re.findall(r"`([^`]+)`", text)]


def rows(text, heading):
    """The cells of each table that has that first heading."""
    for body in re.findall(rf"^\| {re.escape(heading)} \|.*\n.*\n((?:\|.*\n)+)", text, re.M):
        for line in body.splitlines():
            yield [cell.replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]


def first_column(text, heading):
    return [name for row in rows(text, heading) for name in spans(row[0])]


def sections(text):
    """The text under each heading that is a name."""
    return re.findall(r"^### `(.*?)`\n(.*?)(?=^#|\Z)", text, re.DOTALL | re.MULTILINE)


def is_whole_command(span):
    """Whether it names its files, and leaves nothing for the reader to fill in."""
    return bool(re.match(r"jostle \w+ \w+\.\w+", span)) and not re.search(r"[A-Z…]", span)


def blocks(text):
    for language, code in BLOCK.findall(text):
        if language in ("sh", "python", "toml"):
            yield language, code
    whole = [span for span in spans(BLOCK.sub("", text)) if is_whole_command(span)]
    if whole:
        yield "sh", "".join(f"{line}\n" for line in whole)


def python_in(span):
    """The span as an expression on `jostle` or `result`, or None if it is no such thing."""
    first = re.match(r"\w*", span)[0]
    is_public = first in jostle.__all__ and span.startswith((f"{first}(", "plot."))
    code = ("jostle." if is_public else "") + span.replace("=)", "=...)")
    if not re.match(r"(jostle|result)[.\[]", code):
        return None
    try:
        ast.parse(code)
    except SyntaxError:
        return None
    return code


def mentions(text):
    """The kind and the words of each thing that the prose and the tables name."""
    for span in spans(BLOCK.sub("", text)):
        if span.partition(" ")[0] in NO_FLAGS or is_whole_command(span):
            continue
        if re.match(r"jostle [a-z]+\b", span):
            yield "commands", span.removeprefix("jostle ")
        elif re.match(r"--[a-z]|-k\b", span):
            yield "flags", span.replace(r"\|", "|")
        elif python_in(span):
            yield "python", python_in(span)
    for usage in first_column(text, "Command"):
        yield "commands", usage
    for key in first_column(text, "Key"):
        yield "keys", key
    for heading, kind in LISTS.items():
        for name in first_column(text, heading):
            yield kind, name


def flags_by_command(text):
    for title, body in sections(text):
        flags = [span for span in spans(body) if span.startswith("-")]
        yield title.removeprefix("jostle "), flags


def columns_by_table(text):
    components = []
    for name in first_column(text.partition("## Every table")[0], "Column"):
        sources = ("sampling", "algorithmic", "total") if "…" in name else ("",)
        components += [name.replace("…", source) for source in sources]
    for table, body in sections(text):
        own = first_column(body, "Column")
        if table == "scores":
            own += components
        if table == "clusters":
            own += [f"jaccard_{name}" for name in components]
        yield table, own


def described():
    """What the page on Python and `help` describe, by name."""
    for name in jostle.__all__:
        value = getattr(jostle, name)
        yield f"jostle.{name}", value
        if inspect.ismodule(value):
            for member in value.__all__:
                yield f"jostle.{name}.{member}", getattr(value, member)
        elif inspect.isclass(value):
            for member, each in inspect.getmembers(value):
                function = getattr(each, "fget", getattr(each, "func", each))
                is_ours = inspect.isfunction(function) and function.__module__.startswith("jostle")
                if is_ours and function.__doc__ and not member.startswith("_"):
                    yield f"jostle.{name}.{member}", each


def call_of(name, value):
    """A call that gives every argument: by place as its own name, if it can be, or else by name."""
    is_returned = name.removeprefix("jostle.") in ("Table", "Result", "Comparison", "Replication")
    is_exception = inspect.isclass(value) and issubclass(value, Exception)
    if is_returned or is_exception or not callable(value):
        return name
    forms = {
        inspect.Parameter.POSITIONAL_ONLY: "...",
        inspect.Parameter.POSITIONAL_OR_KEYWORD: "{}",
        inspect.Parameter.KEYWORD_ONLY: "{}=...",
    }
    parameters = inspect.signature(value).parameters.values()
    arguments = [forms[each.kind].format(each.name) for each in parameters if each.kind in forms]
    return f"{name}({', '.join(arguments)})"


def as_table(title, lists):
    yield f"\n[{title}]\n"
    for key, names in lists:
        # A space inside a string must not break the line.
        items = [json.dumps(name).replace(" ", "\0") + "," for name in dict.fromkeys(names)]
        lines = textwrap.wrap(" ".join(items), 100, break_long_words=False, break_on_hyphens=False)
        yield f"{key} = [\n" + "\n".join(lines).replace("\0", " ") + "\n]\n"


def manual(checkout):
    """The lines of the fixture."""
    paths = [checkout / "README.md", *sorted(checkout.glob("docs/**/*.md"))]
    pages = {
        path.relative_to(checkout).as_posix(): path.read_text()
        for path in paths
        if path.name not in FOR_CONTRIBUTORS
    }
    code = {page: list(blocks(text)) for page, text in pages.items()}
    for path in sorted(checkout.glob("examples/**/*")):
        language = {".py": "python", ".toml": "toml"}.get(path.suffix)
        if language:
            code[path.relative_to(checkout).as_posix()] = [(language, path.read_text())]
    named = defaultdict(list)
    for text in pages.values():
        for kind, words in mentions(text):
            named[kind].append(words)
    with_value = {each.partition(" ")[0] for each in named["flags"] if " " in each}
    named["flags"] = [each for each in named["flags"] if each not in with_value]
    named["signatures"] = [call_of(name, value) for name, value in described()]

    yield "# Written by tests/support/documented.py. Do not edit.\n"
    yield from as_table("named", sorted(named.items()))
    yield from as_table("flags", flags_by_command(pages.get("docs/options.md", "")))
    yield from as_table("columns", columns_by_table(pages.get("docs/columns.md", "")))
    for page, found in code.items():
        for language, text in found:
            yield f"\n[[pages.\"{page}\"]]\n{language} = '''\n{text}'''\n"


if __name__ == "__main__":
    content = "".join(manual(Path(jostle.__file__).parents[1]))
    with (STORES / f"manual-{sys.argv[1]}.toml").open("x") as file:
        file.write(content)
