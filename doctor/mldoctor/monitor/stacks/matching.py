"""Finds the rules that one stack sample counts for."""

import ast
import functools
from collections.abc import Iterator
from typing import NamedTuple

from ...libraries.installed import installed_libraries
from ...model.rule import Condition, Trait
from .calls import public_call
from .frames import Stack, in_any, matches, matching, place_of
from .source import Statement, called_name, names_in, parameters_of, passed, statement_at


class Line(NamedTuple):
    """A frame of the user's, with what its callers show."""

    statement: Statement | None
    loop_heads: tuple[str, ...]  # of the loops around it, its callers' too
    repeated: bool
    takes_item: bool  # from a loop of a caller
    changing: set[str]  # the names whose values differ from one repetition to the next

    @property
    def for_each(self) -> bool:
        return self.takes_item or bool(self.statement and self.statement.is_for_each)


class Sample:
    """A stack, and the user's source along it."""

    def __init__(self, stack: Stack, directory: str) -> None:
        self.stack = stack
        self.labels = [frame.label for frame in stack]
        self.users = [index for index, frame in enumerate(stack) if frame.is_users]
        self._directory = directory

    def statement(self, index: int | None) -> Statement | None:
        if index is None:
            return None
        return statement_at(self.stack[index].file, self.stack[index].line, self._directory)

    def user_above(self, index: int) -> int | None:
        return next((user for user in reversed(self.users) if user < index), None)

    def place(self, index: int | None) -> str:
        if index is None:
            return ""
        return place_of(self.stack[index].file, self.stack[index].line, self._directory)

    def call(self, index: int | None) -> str:
        if index is None:  # no code of the user's, as with `python -m library`
            return public_call(None, self.stack[-1:])
        return public_call(self.statement(index), self.stack[index + 1 :])

    def rules(self, doing: str) -> Iterator[tuple[str, str, str]]:
        """The name of each rule that it counts for, with the line and the call at fault."""
        by_frame: dict[str, int] = {}  # the innermost frame that each pattern matches
        for depth, label in enumerate(self.labels):
            by_frame.update(dict.fromkeys(_patterns_in(label), depth))
        found = set()
        for name, condition in _conditions():
            if name in found or not self._stack_fits(condition, by_frame, doing):
                continue
            index = self.user_above(
                by_frame[condition.frame] if condition.frame else len(self.stack)
            )
            if self._source_fits(condition, index):
                found.add(name)
                yield name, self.place(index), self.call(index)

    def _stack_fits(self, condition: Condition, by_frame: dict[str, int], doing: str) -> bool:
        if any(
            pattern and pattern not in by_frame for pattern in (condition.frame, condition.inside)
        ):
            return False
        if condition.unless in by_frame or (condition.own_line and not self.stack[-1].is_users):
            return False
        if condition.leaf and not matches(condition.leaf, self.labels[-1]):
            return False
        return not condition.doing or matches(condition.doing, doing)

    def _source_fits(self, condition: Condition, index: int | None) -> bool:
        if not (condition.source_patterns or condition.uses or condition.traits):
            return True
        statement = self.statement(index)
        if statement is None or index is None:
            return False
        if condition.line and not matches(condition.line, statement.text):
            return False
        if condition.call and not matches(condition.call, self.call(index)):
            return False
        if condition.after and not in_any(condition.after, statement.earlier_in_block):
            return False
        if condition.code and not in_any(condition.code, self._files):
            return False
        if condition.loop and not in_any(condition.loop, self._lines[index].loop_heads):
            return False
        if not all(self._has(trait, index, statement) for trait in condition.traits):
            return False
        return not condition.uses or condition.uses in statement.packages

    @functools.cached_property
    def _files(self) -> set[str]:
        return {found.file.code for found in map(self.statement, self.users) if found}

    def _has(self, trait: Trait, index: int, statement: Statement) -> bool:
        match trait:
            case "loop":
                return bool(statement.loops)
            case "for-each":
                name = self.call(index).rpartition(".")[2]
                return self._lines[index].takes_item or statement.calls_for_each(name)
            case "repeated":
                return self._lines[index].repeated
            case "same-arguments":
                return self._lines[index].repeated and not self._arguments_change(index, statement)
            case "same-result":
                return statement.has_same_result(self.call(index).rpartition(".")[2])
            case "searches-list":
                return statement.searches_list
            case "converts-list":
                return statement.converts_list
            case "calls-back":
                return index < self.users[-1]
            case "looks-up":
                own = statement.loops
                changing = statement.changed_by_loop if own else self._lines[index].changing
                return statement.compares_constant_with(changing)
            case "grows":
                return statement.grows
            case "elements":
                return statement.works_on_elements
            case "array-work":
                return statement.works_on_elements and not statement.only_fills_dict
            case "coroutine":
                callers = (self.statement(user) for user in self.users if user <= index)
                return any(c and isinstance(c.function, ast.AsyncFunctionDef) for c in callers)
            case "trace-function":
                hook = rf"\b(settrace|setprofile)\((\w+\.)*{self.stack[index].function}\)"
                return self.stack[index].function.isidentifier() and in_any(hook, self._files)

    def _arguments_change(self, index: int, statement: Statement) -> bool:
        name = self.call(index).rpartition(".")[2]
        calls = [call for call in statement.calls if called_name(call) == name] or statement.calls
        arguments = (part for call in calls for part in (*call.args, *call.keywords))
        changing = statement.changed_by_loop if statement.loops else self._lines[index].changing
        return bool(changing & names_in(*arguments))

    @functools.cached_property
    def _lines(self) -> dict[int, Line]:
        lines: dict[int, Line] = {}
        caller, caller_index = Line(None, (), repeated=False, takes_item=False, changing=set()), -1
        for index in self.users:
            statement = self.statement(index)
            is_callback = in_any(_repeaters(), self.labels[caller_index + 1 : index])
            changing, takes_item = set(), False
            if statement:
                given = _changing_parameters(statement, caller, is_direct=index == caller_index + 1)
                changing = statement.changing_names(given)
                takes_item = caller.for_each and bool(changing & statement.names_read)
            lines[index] = Line(
                statement,
                (*caller.loop_heads, *(statement.loop_heads if statement else ())),
                repeated=caller.repeated or is_callback or bool(statement and statement.loops),
                takes_item=takes_item,
                changing=changing,
            )
            caller, caller_index = lines[index], index
        return lines


def _changing_parameters(statement: Statement, caller: Line, *, is_direct: bool) -> set[str]:
    function = statement.function
    if function is None:
        return set()
    if caller.statement and caller.statement.function is function:  # a comprehension or lambda
        return caller.changing
    for call in caller.statement.calls if caller.statement else ():
        if called_name(call) == function.name:
            given = passed(call, function).items()
            return {name for name, value in given if caller.changing & names_in(value)}
    # It was called under another name, or by a library.
    is_constant = (
        is_direct and caller.statement and not caller.changing & caller.statement.names_read
    )
    return set() if is_constant else set(parameters_of(function))


@functools.cache
def _conditions() -> list[tuple[str, Condition]]:
    rules = (rule for library in installed_libraries().values() for rule in library.rules().rule)
    return [(rule.name, condition) for rule in rules for condition in rule.when]


@functools.cache
def _frame_patterns() -> set[str]:
    patterns = (p for _, c in _conditions() for p in (c.frame, c.inside, c.unless))
    return set(filter(None, patterns))


@functools.lru_cache(maxsize=20_000)
def _patterns_in(label: str) -> tuple[str, ...]:
    return tuple(matching(_frame_patterns(), label))


@functools.cache
def _repeaters() -> str | None:
    patterns = (library.rules().repeats for library in installed_libraries().values())
    return "|".join(filter(None, patterns)) or None
