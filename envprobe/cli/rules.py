"""`envprobe rules`."""

from __future__ import annotations

from typing import Annotated

import typer


def rules(
    name: Annotated[str | None, typer.Argument(help="The rule to explain.")] = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Write it as Markdown.")] = False,
) -> None:
    """List the rules, or explain one."""
    from envprobe.rules import catalog, manual

    rule = None if name is None else catalog.named(name)
    if markdown:
        print(manual.markdown(rule))
    elif rule is None:
        print(manual.listing())
    else:
        print(manual.explanation(rule))
