"""Reads the code cells of a Jupyter notebook."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from envprobe.model.decode import decode
from envprobe.model.errors import EnvprobeError


@dataclass
class _Cell:
    cell_type: str
    source: Any  # a text, or its lines


@dataclass
class _Language:
    name: str | None = None
    language: str | None = None


@dataclass
class _Metadata:
    kernelspec: _Language = field(default_factory=_Language)
    language_info: _Language = field(default_factory=_Language)


@dataclass
class _Notebook:
    cells: list[_Cell]
    metadata: _Metadata = field(default_factory=_Metadata)


def code_cells(path: str) -> dict[int, str]:
    """The source of each, by its place among all cells, from 1."""
    try:
        notebook = decode(_Notebook, json.loads(Path(path).read_bytes()))
        cells = {
            number: "".join(cell.source)
            for number, cell in enumerate(notebook.cells, 1)
            if cell.cell_type == "code"
        }
    except OSError as error:
        raise EnvprobeError(f"Cannot read {path}: {error.strerror}.") from None
    except (ValueError, TypeError, RecursionError) as error:
        raise EnvprobeError(
            f"{path} is not a notebook of format 4 ({error}). Save it again in Jupyter."
        ) from None
    language = notebook.metadata.kernelspec.language or notebook.metadata.language_info.name
    if language and "python" not in language.lower():
        raise EnvprobeError(
            f"{path} is a notebook in {language}, and envprobe records only Python. Give a "
            "Python notebook or script."
        )
    return cells
