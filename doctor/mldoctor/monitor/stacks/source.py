"""What the syntax around a line of the user's code shows. The source never enters a report."""

import ast
import builtins
import functools
import logging
import os
import re
import tokenize
import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator

log = logging.getLogger(__name__)

MAX_SOURCE_BYTES = 1 << 20
MAX_STATEMENT = 500  # characters that patterns see; a longer statement is mostly data
ORIGIN_STEPS = 4  # assignments through which a value is traced to a package

Function = ast.FunctionDef | ast.AsyncFunctionDef
Loop = ast.For | ast.AsyncFor | ast.While | ast.comprehension
NAME = re.compile(r"(?<![\w.'\"])[A-Za-z_]\w*(?=[.(])")
# Calls that take and give single numbers.
SCALAR_CALL = re.compile(
    r"abs|min|max|int|float|len|range|round|pow|enumerate|zip|math\.\w+|.*\.(append|item)"
    r"|\w+\.(sqrt|exp|log|abs|sin|cos|square|power|isnan)"
)
MAKES_LIST = re.compile(
    r"list|sorted|to_?list|split(lines)?|readlines|listdir|words|sample|choices"
)
MAKES_DICT = re.compile(r"dict|defaultdict|OrderedDict")
LEAVES_THE_LIBRARY = re.compile(r"to_dict|to_?list|item")  # these give plain Python objects
LIGHT_CALL = re.compile(r"append|add|index|split|lower|strip|join|len|sum|any|all|list|set|range")


def names_in(*nodes: ast.AST) -> set[str]:
    return {part.id for node in nodes for part in ast.walk(node) if isinstance(part, ast.Name)}


def _parts(statement: ast.stmt) -> list[ast.AST]:
    """A simple statement, or the head of one that has a body."""
    if not hasattr(statement, "body"):
        return [statement]
    heads = (getattr(statement, field, None) for field in ("target", "iter", "test"))
    return [*filter(None, heads), *getattr(statement, "items", ())]


def _assignments(node: ast.AST) -> Iterator[tuple[ast.expr, ast.expr]]:
    """Each target under a node, with the value that it gets."""
    for part in ast.walk(node):
        if isinstance(part, ast.Assign):
            yield from ((target, part.value) for target in part.targets)
        elif isinstance(part, ast.AugAssign | ast.AnnAssign | ast.NamedExpr) and part.value:
            yield part.target, part.value
        elif isinstance(part, ast.For | ast.AsyncFor | ast.comprehension):
            yield part.target, part.iter
        elif isinstance(part, ast.withitem) and part.optional_vars:
            yield part.optional_vars, part.context_expr


def _bound_by(target: ast.expr) -> set[str]:
    """The names whose values an assignment changes. `a[i] = 0` changes `a`, and not `i`."""
    if isinstance(target, ast.Subscript | ast.Attribute | ast.Starred):
        return _bound_by(target.value)
    if isinstance(target, ast.Tuple | ast.List):
        return {name for part in target.elts for name in _bound_by(part)}
    return names_in(target)


def parameters_of(function: Function) -> list[str]:
    arguments = function.args
    every = [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs]
    every += filter(None, (arguments.vararg, arguments.kwarg))
    return [argument.arg for argument in every if argument.arg not in ("self", "cls")]


def passed(call: ast.Call, function: Function) -> dict[str, ast.expr]:
    """The expression that a call gives to each parameter."""
    by_position = dict(zip(parameters_of(function), call.args, strict=False))
    return by_position | {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}


def called_name(call: ast.Call) -> str:
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def _maker(value: ast.expr) -> str:
    """The function that gives a value. A list that is written out is short, unless it is yet to grow."""
    if isinstance(value, ast.ListComp) or (isinstance(value, ast.List) and not value.elts):
        return "list"
    if isinstance(value, ast.Dict | ast.DictComp):
        return "dict"
    return called_name(value) if isinstance(value, ast.Call) else ""


class SourceFile:
    def __init__(self, tree: ast.Module) -> None:
        self._tree = tree
        self._nodes = list(ast.walk(tree))
        self._statements: dict[int, Statement | None] = {}
        self.imports: dict[str, str] = {}  # the whole dotted name, by the name in the file
        for node in self._nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    self.imports[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                for alias in node.names:
                    self.imports[alias.asname or alias.name] = f"{node.module}.{alias.name}"

    def text_of(self, nodes: Iterable[ast.AST]) -> str:
        """On one line and without comments, and with imported names written out."""
        text = " ".join(map(ast.unparse, nodes))[:MAX_STATEMENT]
        return NAME.sub(lambda name: self.imports.get(name[0], name[0]), text)

    @functools.cached_property
    def code(self) -> str:
        """Every statement, one on each line."""
        statements = (node for node in self._nodes if isinstance(node, ast.stmt))
        return "\n".join(self.text_of(_parts(statement)) for statement in statements)

    def variables(self, names: set[str], at: ast.stmt | ast.expr) -> set[str]:
        """The names, with a mark on those that are local to the outermost function around a node."""
        for lines, local in self._locals:
            if at.lineno in lines:
                return {f"{name}@{lines.start}" if name in local else name for name in names}
        return names

    @functools.cached_property
    def _locals(self) -> list[tuple[range, set[str]]]:
        """Each function's lines and own names, the outer functions first."""
        found = []
        for function in (node for node in self._nodes if isinstance(node, Function)):
            inside = list(ast.walk(function))
            own = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
            own |= {node.arg for node in inside if isinstance(node, ast.arg)}
            shared = {name for n in inside if isinstance(n, ast.Global) for name in n.names}
            lines = range(function.lineno, (function.end_lineno or 0) + 1)
            found.append((lines, own - shared - {"self", "cls"}))
        return found

    @functools.cached_property
    def origins(self) -> dict[str, set[str]]:
        """The packages that each variable's value may come from."""
        named = self.variables
        flows = [
            (named(_bound_by(target), target), named(names_in(value), value))
            for target, value in _assignments(self._tree)
            if not LEAVES_THE_LIBRARY.fullmatch(_maker(value))
        ]
        functions = {node.name: node for node in self._nodes if isinstance(node, Function)}
        for call in (node for node in self._nodes if isinstance(node, ast.Call)):
            if function := functions.get(called_name(call)):
                for name, value in passed(call, function).items():
                    flows.append((named({name}, function), named(names_in(value), call)))
        for name, function in functions.items():
            results = (n.value for n in ast.walk(function) if isinstance(n, ast.Return) and n.value)
            flows.append(({name}, named(names_in(*results), function)))
        origins: dict[str, set[str]] = defaultdict(set)
        origins.update({name: {whole.partition(".")[0]} for name, whole in self.imports.items()})
        for targets, sources in flows * ORIGIN_STEPS:
            packages = {package for source in sources for package in origins[source]}
            for target in targets:
                origins[target] |= packages
        return origins

    @functools.cached_property
    def lists(self) -> set[str]:
        """The names that are only ever given a list, which may be long."""
        return self._only_given(MAKES_LIST)

    @functools.cached_property
    def dicts(self) -> set[str]:
        return self._only_given(MAKES_DICT)

    def _only_given(self, maker: re.Pattern[str]) -> set[str]:
        values: dict[str, list[str]] = defaultdict(list)
        for node in self._nodes:
            if isinstance(node, ast.Assign):
                values[ast.unparse(node.targets[0])].append(_maker(node.value))
        return {name for name, makers in values.items() if all(map(maker.fullmatch, makers))}

    def statement_at(self, line: int) -> "Statement | None":
        if line not in self._statements:
            path: list[ast.stmt] = []
            while inner := _statement_around(path[-1] if path else self._tree, line):
                path.append(inner)
            self._statements[line] = Statement(self, path) if path else None
        return self._statements[line]


def _statement_around(node: ast.AST, line: int) -> ast.stmt | None:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt) and child.lineno <= line <= (child.end_lineno or 0):
            return child
        is_clause = isinstance(child, ast.ExceptHandler | ast.match_case)
        if is_clause and (inner := _statement_around(child, line)):
            return inner
    return None


class Statement:
    """One statement of the user's, with the loops and the function around it."""

    def __init__(self, file: SourceFile, path: list[ast.stmt]) -> None:
        self.file = file
        self._node = path[-1]
        self._parent = path[-2] if len(path) > 1 else None
        self._parts = _parts(path[-1])
        self._nodes = [node for part in self._parts for node in ast.walk(part)]
        functions = [(n, node) for n, node in enumerate(path) if isinstance(node, Function)]
        self.function: Function | None = functions[-1][1] if functions else None
        around = [*path[functions[-1][0] if functions else 0 :], *self._nodes]
        self.loops = [node for node in around if isinstance(node, Loop)]
        self.calls = [node for node in self._nodes if isinstance(node, ast.Call)]
        self.text = file.text_of(self._parts)

    @functools.cached_property
    def loop_heads(self) -> list[str]:
        heads = (loop.test if isinstance(loop, ast.While) else loop.iter for loop in self.loops)
        return [self.file.text_of([head]) for head in heads]

    @functools.cached_property
    def earlier_in_block(self) -> list[str]:
        """The statements that run before it each time, in the body of its loop or function."""
        body = getattr(self._parent, "body", [])
        earlier = body[: body.index(self._node)] if self._node in body else []
        return [self.file.text_of(_parts(statement)) for statement in earlier]

    @functools.cached_property
    def is_for_each(self) -> bool:
        """Whether it takes its input from a loop around it that goes through a collection."""
        return self.calls_for_each("")

    def calls_for_each(self, name: str) -> bool:
        """The same for its calls of this name. In `for x in f(y)`, that loop does not repeat `f`."""
        calls = {call for call in self.calls if called_name(call) == name} if name else set()
        loops = [loop for loop in self.loops if not isinstance(loop, ast.While)]
        loops = [loop for loop in loops if not (calls and calls <= set(ast.walk(loop.iter)))]
        return any(self._changed_by(loop, set()) & self.names_read for loop in loops)

    @functools.cached_property
    def names_read(self) -> set[str]:
        names = (node for node in self._nodes if isinstance(node, ast.Name))
        return {name.id for name in names if isinstance(name.ctx, ast.Load)}

    @functools.cached_property
    def packages(self) -> set[str]:
        """Where the values in the statement come from."""
        variables = self.file.variables(names_in(*self._parts), self._node)
        return {package for variable in variables for package in self.file.origins[variable]}

    @functools.cached_property
    def changed_by_loop(self) -> set[str]:
        """The names that differ from one turn of its innermost loop to the next."""
        return self._changed_by(self.loops[-1], set())

    def changing_names(self, parameters: set[str]) -> set[str]:
        """The names that differ from one run of it to the next, given the parameters that do."""
        changing = set(parameters)
        for loop in self.loops:
            changing = self._changed_by(loop, changing)
        return _spread(changing, self.function) if self.function else changing

    def _changed_by(self, loop: Loop, changing: set[str]) -> set[str]:
        if isinstance(loop, ast.While):  # its counter, or what it takes from a queue
            others = (t for t, value in _assignments(loop) if value not in self._nodes)
            return changing | {name for target in others for name in _bound_by(target)}
        counters = (node.target for node in ast.walk(loop) if isinstance(node, ast.AugAssign))
        return _spread(changing | names_in(loop.target, *counters), loop)

    def has_same_result(self, name: str) -> bool:
        """Whether nothing in its innermost loop can change what its calls of this name read."""
        calls = [call for call in self.calls if called_name(call) == name]
        if not calls or not self.loops:
            return False
        loop = self.loops[-1]
        inside = self._nodes if isinstance(loop, ast.comprehension) else list(ast.walk(loop))
        own = {part for call in calls for part in ast.walk(call) if isinstance(part, ast.expr)}
        others = (node for node in inside if isinstance(node, ast.Call) and node not in own)
        touched = {name for target, _ in _assignments(loop) for name in _bound_by(target)}
        for call in others:  # it may change its object or an argument
            given = (call.func, *call.args, *(keyword.value for keyword in call.keywords))
            touched.update(*(_bound_by(part) for part in given if not own & set(ast.walk(part))))
        return not (names_in(*calls) - self.file.imports.keys()) & (touched | self.changed_by_loop)

    @functools.cached_property
    def searches_list(self) -> bool:
        """Whether it has `x in names` or `names.index(x)` for a list, and little other work."""
        tests = (node for node in self._nodes if isinstance(node, ast.Compare))
        searched = [t.comparators[0] for t in tests if isinstance(t.ops[0], ast.In | ast.NotIn)]
        methods = (call.func for call in self.calls if isinstance(call.func, ast.Attribute))
        searched += [method.value for method in methods if method.attr == "index"]
        is_light = all(LIGHT_CALL.fullmatch(called_name(call)) for call in self.calls)
        return is_light and any(ast.unparse(node) in self.file.lists for node in searched)

    @functools.cached_property
    def converts_list(self) -> bool:
        """Whether a call's first argument is a list that may be long."""
        firsts = (call.args[0] for call in self.calls if call.args)
        return any(
            MAKES_LIST.fullmatch(_maker(first)) or ast.unparse(first) in self.file.lists
            for first in firsts
        )

    def compares_constant_with(self, changing: set[str]) -> bool:
        """Whether it has `a == b`, where only `b` holds one of these names."""
        tests = (
            n for n in self._nodes if isinstance(n, ast.Compare) and isinstance(n.ops[0], ast.Eq)
        )
        sides = ((names_in(test.left), names_in(test.comparators[0])) for test in tests)
        return any(b & changing and not a & changing for a, b in sides)

    @functools.cached_property
    def grows(self) -> bool:
        """Whether it has the form `x = f(x, more)` or `x = x.f(more)`, for one name or several."""
        if not isinstance(self._node, ast.Assign):
            return False
        target = self._node.targets[0]
        targets = set(map(ast.unparse, target.elts if isinstance(target, ast.Tuple) else [target]))
        inputs = (node for node in ast.walk(self._node.value) if isinstance(node, ast.expr))
        return any(ast.unparse(node) in targets for node in inputs)

    @functools.cached_property
    def works_on_elements(self) -> bool:
        """Whether its loop picks single elements, and it does no work on whole arrays."""
        loops = [loop for loop in self.loops if not isinstance(loop, ast.While)]
        if not loops:
            return False
        counters = names_in(*(loop.target for loop in loops))
        body = self._nodes if isinstance(loops[-1], ast.comprehension) else ast.walk(loops[-1])
        picks = any(isinstance(n, ast.Subscript) and counters & names_in(n.slice) for n in body)
        is_bulk = any(isinstance(node, ast.Slice | ast.MatMult) for node in self._nodes)
        callees = (self.file.text_of([call.func]) for call in self.calls)
        is_scalar = all(SCALAR_CALL.fullmatch(callee) for callee in callees)
        return picks and is_scalar and not is_bulk

    @functools.cached_property
    def only_fills_dict(self) -> bool:
        """Whether it stores values in a dictionary as they are. No array operation does that faster."""
        if any(isinstance(node, ast.BinOp | ast.Compare) for node in self._nodes):
            return False
        if not isinstance(self._node, ast.Assign):
            return False
        target = self._node.targets[0]
        is_entry = (
            isinstance(target, ast.Subscript) and ast.unparse(target.value) in self.file.dicts
        )
        return is_entry or isinstance(self._node.value, ast.DictComp)

    @functools.cached_property
    def compiled_call(self) -> str:
        """The library's operation that takes the time when no frame shows it, if it has just one."""
        calls = [call for call in self.calls if not hasattr(builtins, ast.unparse(call.func))]
        operators = [n.op for n in self._nodes if isinstance(n, ast.BinOp | ast.AugAssign)]
        if any(isinstance(operator, ast.MatMult) for operator in operators):
            return "matrix multiplication"
        imported = [name for name in map(self.imported_name, calls) if name]
        if len(imported) == 1:
            return imported[0]
        is_method = len(calls) == 1 and isinstance(calls[0].func, ast.Attribute)
        has_loop = any(isinstance(node, ast.comprehension) for node in self._nodes)
        return f".{called_name(calls[0])}" if is_method and not (operators or has_loop) else ""

    def imported_name(self, call: ast.Call) -> str:
        """The whole dotted name, or nothing for a method of an object."""
        first, *rest = ast.unparse(call.func).split(".")
        if first in self.file.imports and all(map(str.isidentifier, rest)):
            return ".".join([self.file.imports[first], *rest])
        return ""


def _spread(changing: set[str], node: ast.AST) -> set[str]:
    """The names, and those under a node that are computed from them."""
    changing = set(changing)
    for targets, sources in _flows(node) * 2:
        if changing & sources:
            changing |= targets
    return changing


@functools.lru_cache(maxsize=256)
def _flows(node: ast.AST) -> list[tuple[set[str], set[str]]]:
    """For each assignment under a node, the names that it changes and those that it reads."""
    return [(_bound_by(target), names_in(value)) for target, value in _assignments(node)]


@functools.lru_cache(maxsize=64)
def source_file(path: str) -> SourceFile | None:
    try:
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_SOURCE_BYTES:
            with tokenize.open(path) as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")  # stderr is the job's
                return SourceFile(ast.parse(file.read()))
    except (OSError, ValueError, SyntaxError, RecursionError, MemoryError) as error:
        log.info("a file of the job could not be parsed: %s", type(error).__name__)
    return None


def statement_at(file: str, line: int, directory: str) -> Statement | None:
    source = source_file(os.path.join(directory, file))
    try:
        return source.statement_at(line) if source else None
    except RecursionError:
        return None
