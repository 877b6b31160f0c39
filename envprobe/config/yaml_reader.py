"""Parses YAML into plain values, with the line of each key. No tag can run code."""

from __future__ import annotations

import math
from typing import NamedTuple

import yaml

from envprobe.config.size import (
    MAX_CHARACTERS,
    MAX_DEPTH,
    MAX_INTEGER_LENGTH,
    MAX_VALUES,
    SizeError,
    TooDeep,
    TooManyCharacters,
    TooManyValues,
)
from envprobe.model.config_form import KeyPath

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)  # PyYAML can be built without libyaml
_TAB_WIDTH = 4
_PLAIN_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null")}
_KEPT_AS_TEXT_TAGS = (":timestamp", ":value")  # a date, and a lone "="
_COLLECTION_TAGS = ("map", "seq", "python/tuple", "python/list", "python/dict", "OrderedDict")
_UNNAMED = ""  # stands in a key path for a list's item or a merged table
_LONGEST_QUOTE = 40  # characters of a bad value that its message shows
_MAX_TAG_DIRECTIVES = 100  # libyaml compares each with all earlier ones


class NeedsCode(str):
    """Stands for a value that only running code could restore. Its text is the value's tag."""

    __slots__ = ()


class ParsedYaml(NamedTuple):
    """The value of a YAML document, and the line of each of its keys."""

    value: object
    lines: dict[KeyPath, int]


def parse_yaml(text: str) -> ParsedYaml:
    """Parse one document, or raise yaml.YAMLError or SizeError. An empty one is an empty table."""
    _check_size_as_written(text)
    documents = [node for node in yaml.compose_all(text, _LOADER) if node.value != ""]
    if not documents:
        return ParsedYaml({}, {})
    if len(documents) > 1:
        raise _error_at(documents[1], "a second document starts")
    builder = _ValueBuilder()
    return ParsedYaml(builder.build(documents[0], ()), builder.lines)


def indent_with_spaces(text: str) -> str:
    """Replace the tabs that indent lines, which YAML forbids. Tabs inside strings stay."""
    lines = text.splitlines(keepends=True)
    expanded = [_expand_leading_tabs(line) for line in lines]
    if expanded == lines:
        return text
    # In a block string, as after `key: |`, tabs beyond the first line's indentation are content.
    for block in _block_string_lines("".join(expanded)):
        first = next((line for line in expanded[block] if line.strip()), "")
        indent = len(first) - len(first.lstrip(" "))
        if indent:
            levels = math.ceil(indent / _TAB_WIDTH)
            expanded[block] = [_expand_leading_tabs(line, levels) for line in lines[block]]
    return "".join(expanded)


def _expand_leading_tabs(line: str, at_most: int | None = None) -> str:
    tabs = len(line) - len(line.lstrip("\t"))
    if at_most is not None:
        tabs = min(tabs, at_most)
    return line.replace("\t", " " * _TAB_WIDTH, tabs)


def _block_string_lines(text: str) -> list[slice]:
    """For each block string, the lines that hold its content."""
    _check_size_as_written(text)
    blocks = []
    for token in yaml.scan(text, _LOADER):
        if isinstance(token, yaml.ScalarToken) and token.style in ("|", ">"):
            start, end = token.start_mark, token.end_mark
            assert start is not None and end is not None
            # The mark is at the start of the next line, unless the file lacks a last newline.
            stop = end.line if end.column == 0 else end.line + 1
            blocks.append(slice(start.line + 1, stop))
    return blocks


def _check_size_as_written(text: str) -> None:
    """Refuse a huge or deep document from the parser's events, before any node is made."""
    if text.count("%TAG") > _MAX_TAG_DIRECTIVES:
        raise SizeError(f"it has more than {_MAX_TAG_DIRECTIVES} %TAG directives")
    depth = tag_characters = 0
    for count, event in enumerate(yaml.parse(text, _LOADER)):
        tag_characters += len(getattr(event, "tag", None) or "")
        if tag_characters > MAX_CHARACTERS:
            raise TooManyCharacters
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        if depth > MAX_DEPTH:
            raise TooDeep
        if count > 2 * MAX_VALUES:  # a table has an event for each key too
            raise TooManyValues


def _error_at(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)


class _ValueBuilder:
    """Turns YAML nodes into plain values, and notes the line of each key."""

    def __init__(self) -> None:
        self.lines: dict[KeyPath, int] = {}
        self._value_count = 0
        self._character_count = 0
        self._scalar_loader = yaml.SafeLoader("")

    def build(self, node: yaml.Node, path: KeyPath) -> object:
        """The value of the node that stands at `path`."""
        # Counted again here, since a few aliases can stand for a billion values.
        self._value_count += 1
        if len(path) > MAX_DEPTH:
            raise TooDeep
        if self._value_count > MAX_VALUES:
            raise TooManyValues

        if isinstance(node, yaml.ScalarNode):
            return self._build_scalar(node)
        if not node.tag.endswith(_COLLECTION_TAGS):
            return NeedsCode(node.tag)
        if isinstance(node, yaml.SequenceNode):
            return self._build_sequence(node, path)
        return self._build_table(node, path)

    def _count_characters(self, node: yaml.ScalarNode) -> None:
        self._character_count += len(node.value)
        if self._character_count > MAX_CHARACTERS:
            raise TooManyCharacters

    def _build_scalar(self, node: yaml.ScalarNode) -> object:
        self._count_characters(node)
        if node.tag.endswith(":int") and len(node.value) > MAX_INTEGER_LENGTH:
            raise _error_at(node, f"an integer has more than {MAX_INTEGER_LENGTH} characters")
        if node.tag.endswith(_KEPT_AS_TEXT_TAGS):
            return node.value
        if node.tag not in _PLAIN_TAGS:
            return NeedsCode(node.tag)
        if node.tag.endswith(":float") and "e" in node.value.lower():
            return node.value  # as text, since 1e4 may stand for a count
        try:
            return self._scalar_loader.construct_object(node)
        except (ValueError, LookupError, OverflowError):
            _, _, type_name = node.tag.rpartition(":")
            raise _error_at(node, f"{node.value[:_LONGEST_QUOTE]!r} is not a {type_name}") from None

    def _build_sequence(self, node: yaml.SequenceNode, path: KeyPath) -> object:
        items = [self.build(item, (*path, _UNNAMED)) for item in node.value]
        if not node.tag.endswith("OrderedDict"):
            return items
        # yaml.dump writes an OrderedDict as a call whose one argument is a list of pairs.
        try:
            return dict(items[0])  # type: ignore[call-overload]
        except (TypeError, ValueError, IndexError):
            return NeedsCode("OrderedDict")

    def _build_table(self, node: yaml.Node, path: KeyPath) -> dict[str, object]:
        table: dict[str, object] = {}
        inherited: list[dict[str, object]] = []
        for key, value in node.value:
            if key.tag.endswith(":merge"):  # as in `<<: *defaults`
                inherited += self._build_merged_tables(value, path)
            elif isinstance(key, yaml.ScalarNode):
                self._count_characters(key)
                key_path = (*path, key.value)
                self.lines[key_path] = key.start_mark.line + 1
                table[key.value] = self.build(value, key_path)
            else:
                raise _error_at(key, "a key is not a name")
        # The table's own keys win, and then those of the earliest merge.
        return {key: item for source in reversed(inherited) for key, item in source.items()} | table

    def _build_merged_tables(self, node: yaml.Node, path: KeyPath) -> list[dict[str, object]]:
        merged = self.build(node, (*path, _UNNAMED))
        candidates = merged if isinstance(merged, list) else [merged]
        return [each for each in candidates if isinstance(each, dict)]
