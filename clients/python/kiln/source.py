"""Reads a Python function's source, and rewrites the function as a `def` of a formula.

The rewritten syntax tree keeps the positions of the user's file, so that an error in the formula
can be traced back to that file.
"""

from __future__ import annotations

import ast
import copy
import functools
import inspect
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any, NamedTuple

# A name with the attributes that follow it, as in ("np", "linalg", "norm").
DottedName = tuple[str, ...]
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
MAX_CACHED_FUNCTIONS = 256


class Position(NamedTuple):
    """A place in the user's source file. The line and the column count from 1."""

    file: str
    line: int
    column: int = 1


@dataclass(frozen=True)
class Statement:
    """One top-level statement of a formula."""

    text: str
    position: Position  # where an error in the statement is reported, unless `tree` knows better
    tree: ast.AST | None = None  # the text's syntax tree, with the positions of the user's file

    def trace(self, line: int, column: int) -> Position:
        """Returns the place in the user's file that a place in `text` came from."""
        position, original = self.position, self.tree
        if original is None:
            return position
        written: ast.AST = ast.parse(self.text).body[0]
        place = line, len(self.text.split("\n")[line - 1][: column - 1].encode())
        while original is not None:
            if hasattr(original, "lineno") and hasattr(original, "col_offset"):
                position = Position(position.file, original.lineno, original.col_offset + 1)
            pairs = zip(ast.iter_child_nodes(written), ast.iter_child_nodes(original), strict=False)
            inner = (pair for pair in pairs if encloses(pair[0], place))
            written, original = next(inner, (written, None))
        return position


def encloses(node: Any, place: tuple[int, int]) -> bool:
    if not hasattr(node, "lineno"):
        return any(encloses(child, place) for child in ast.iter_child_nodes(node))
    return (node.lineno, node.col_offset) <= place < (node.end_lineno, node.end_col_offset)


def nodes_of_scope(scope: ast.AST) -> Iterator[ast.AST]:
    """Yields the nodes of a function or comprehension, without entering those nested in it."""
    for node in ast.iter_child_nodes(scope):
        yield node
        if not isinstance(node, (ast.FunctionDef, ast.Lambda, *COMPREHENSIONS)):
            yield from nodes_of_scope(node)


def names_bound_by(nodes: Iterator[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.arg):
            yield node.arg
        elif isinstance(node, ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]


def dotted_name(node: ast.expr) -> DottedName | None:
    if isinstance(node, ast.Attribute):
        base = dotted_name(node.value)
        return base and (*base, node.attr)
    return (node.id,) if isinstance(node, ast.Name) else None


def expression_at(text: str, place: ast.AST) -> ast.expr:
    expression = ast.parse(text, mode="eval").body
    for node in ast.walk(expression):
        ast.copy_location(node, place)
    return expression


class AnnotationRemover(ast.NodeTransformer):
    """Removes annotations and docstrings, which have no effect on a function's values."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        if ast.get_docstring(node) is not None:
            node.body[0] = ast.copy_location(ast.Pass(), node.body[0])
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        plain = ast.Assign([node.target], node.value) if node.value else ast.Pass()
        return ast.copy_location(plain, node)


class FreeNameReplacer(ast.NodeTransformer):
    """Replaces each dotted name that a function takes from its module or closure."""

    def __init__(self, replace: Callable[[DottedName, ast.expr], ast.expr]) -> None:
        self.replace = replace
        self.local_names: frozenset[str] = frozenset()

    def visit_within(self, scope: ast.AST, nodes: list[Any]) -> list[Any]:
        outer = self.local_names
        self.local_names |= set(names_bound_by(nodes_of_scope(scope)))
        visited = [self.visit(node) for node in nodes]
        self.local_names = outer
        return visited

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self.visit(node.args)
        node.body = self.visit_within(node, node.body)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node  # the server refuses a lambda

    def visit_ListComp(self, node: ast.ListComp | ast.GeneratorExp) -> ast.AST:
        # Python evaluates a comprehension's first iterable in the enclosing scope.
        first = node.generators[0]
        iterable, first.iter = self.visit(first.iter), ast.Constant(None)
        node.elt, *node.generators = self.visit_within(node, [node.elt, *node.generators])
        first.iter = iterable
        return node

    visit_GeneratorExp = visit_SetComp = visit_ListComp  # type: ignore[assignment]

    def visit_DictComp(self, node: ast.DictComp) -> ast.AST:
        return node  # the server refuses a dict comprehension

    def visit_Name(self, node: ast.Name | ast.Attribute) -> ast.AST:
        name = dotted_name(node)
        if not name or not isinstance(node.ctx, ast.Load):
            return self.generic_visit(node)
        return node if name[0] in self.local_names else self.replace(name, node)

    visit_Attribute = visit_Name


class FunctionSource:
    """The syntax tree of a `def`, without its decorators, annotations and default values."""

    def __init__(self, code: CodeType) -> None:
        try:
            lines, first_line = inspect.getsourcelines(code)
        except OSError:
            raise TypeError(
                f"The source of `{code.co_name}` cannot be found. Define it in a file or a "
                "notebook, or give its text to compute()."
            ) from None
        self.position = Position(code.co_filename, first_line)
        self.tree = self.parse("".join(lines), code)
        inside = (node for node in ast.walk(self.tree) if node is not self.tree)
        self.local_names = frozenset(names_bound_by(inside))
        self.free_names: dict[DottedName, Position] = {}  # each name, and where it is first used
        FreeNameReplacer(self.note_free_name).visit(self.tree)
        self.returns_tuple = any(True for _ in tuple_returns(self.tree))

    def parse(self, text: str, code: CodeType) -> ast.FunctionDef:
        # Dedenting would change the columns, and fail on a string whose lines are not indented.
        head = "if True:\n" if text[0].isspace() else "\n"
        is_def = code.co_name != "<lambda>" and not code.co_flags & inspect.CO_COROUTINE
        nodes = ast.walk(ast.parse(head + text)) if is_def else ()
        tree = next((node for node in nodes if isinstance(node, ast.FunctionDef)), None)
        if tree is None or tree.name != code.co_name:
            raise unsupported(self.position, f"`{code.co_name}` must be defined by a plain `def`")
        ast.increment_lineno(tree, self.position.line - 2)
        self.position = Position(code.co_filename, tree.lineno, tree.col_offset + 1)
        given = tree.args
        if given.vararg or given.kwarg:
            raise unsupported(self.position, f"`{tree.name}` must name each of its parameters")
        parameters = [*given.posonlyargs, *given.args, *given.kwonlyargs]
        tree.args = ast.arguments([], parameters, None, [], [], None, [])
        tree.decorator_list = []
        AnnotationRemover().visit(tree)
        return tree

    def note_free_name(self, name: DottedName, node: ast.expr) -> ast.expr:
        position = Position(self.position.file, node.lineno, node.col_offset + 1)
        self.free_names.setdefault(name, position)
        return node


def unsupported(position: Position, problem: str) -> TypeError:
    return TypeError(f"{position.file}:{position.line}: {problem}.")


def tuple_returns(function: ast.FunctionDef) -> Iterator[tuple[ast.Return, list[ast.expr]]]:
    for node in nodes_of_scope(function):
        if isinstance(node, ast.Return) and isinstance(node.value, ast.Tuple):
            yield node, node.value.elts


@functools.lru_cache(MAX_CACHED_FUNCTIONS)
def _read_source(code: CodeType, file: str) -> FunctionSource:
    return FunctionSource(code)


def read_source(code: CodeType) -> FunctionSource:
    return _read_source(code, code.co_filename)  # equal code objects may come from two files


@functools.lru_cache(MAX_CACHED_FUNCTIONS)
def write_definition(
    source: FunctionSource,
    name: str,
    replacements: tuple[str, ...],
    defaults: tuple[str, ...],
    gives_outputs: bool,
) -> Statement:
    """Writes the function as a `def` of a formula.

    `replacements` holds the text for each of the source's `free_names`, and `defaults` that of the
    last parameters' default values. A formula's outputs need names, so if the function
    `gives_outputs`, `return a, b` becomes `return {"0": a, "1": b}`.
    """
    tree = copy.deepcopy(source.tree)
    texts = dict(zip(source.free_names, replacements, strict=True))
    FreeNameReplacer(lambda free, node: expression_at(texts[free], node)).visit(tree)
    tree.name = name
    tree.args.defaults = [expression_at(text, tree) for text in defaults]
    for node, items in list(tuple_returns(tree)) if gives_outputs else []:
        keys: list[ast.expr | None] = [expression_at(f"'{i}'", node) for i in range(len(items))]
        node.value = ast.copy_location(ast.Dict(keys, items), node)
    return Statement(ast.unparse(tree), source.position, tree)
