"""Runs a Python function on the server, by writing each call of it as a formula.

The formula defines the function and all that the function takes from its module or closure, and
ends in the call. Arrays become the formula's inputs, and other values are written out as text.
"""

from __future__ import annotations

import builtins
import functools
import inspect
import linecache
import math
import sys
from collections.abc import Callable, Mapping
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np

from kiln.errors import KilnError
from kiln.request import is_file
from kiln.source import DottedName, Position, Statement, read_source, unsupported, write_definition

if TYPE_CHECKING:
    from kiln.client import Client

# The modules that a formula can use, and their names there.
MODULES = {
    "numpy": "np",
    "numpy.linalg": "np.linalg",
    "scipy.ndimage": "ndimage",
    "scipy.signal": "signal",
}
IMPORTED_NAMES = ("np", "ndimage", "signal", "rng")
SEED_LIMIT = 2**53


def is_input(value: Any) -> bool:
    return is_file(value) or hasattr(type(value), "__array__")


def library_name(value: Any) -> str | None:
    """Returns the name by which a formula knows a module, a function or a type, if it has one."""
    if isinstance(value, ModuleType):
        return MODULES.get(value.__name__)
    if isinstance(value, np.random.Generator):
        return "rng"
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.generic)):
        name = np.dtype(value).name
        return "bool" if name == "bool" else f"np.{name}"
    if not callable(value):
        return None
    if getattr(builtins, own_name := getattr(value, "__name__", ""), None) is value:
        return own_name
    for module, prefix in MODULES.items():
        members = vars(sys.modules[module]) if module in sys.modules else {}
        if names := [name for name, member in members.items() if member is value]:
            return f"{prefix}.{min(names, key=len)}"
    return None


def is_namespace(value: Any) -> bool:
    """True for an object whose attributes are read in the client, such as `math` in `math.pi`."""
    is_data = isinstance(value, (int, float, str, tuple, list, dict)) or is_input(value)
    return hasattr(value, "_fields") or not (is_data or library_name(value))


def look_up(function: FunctionType, name: str) -> Any:
    """Returns what a free name means in the function just now, or raises a LookupError."""
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    if name in cells:
        return cells[name].cell_contents
    return function.__globals__[name] if name in function.__globals__ else vars(builtins)[name]


class CallFormula:
    """The formula and the fields for one call of a function."""

    def __init__(
        self, function: FunctionType, args: tuple[Any, ...], kwargs: Mapping[str, Any]
    ) -> None:
        self.statements: list[Statement] = []
        self.inputs: dict[str, Any] = {}
        self.generator: np.random.Generator | None = None  # what the function uses as `rng`
        self.values: dict[str, Any] = {}  # what each of the formula's top-level names stands for
        position = read_source(function.__code__).position
        given = inspect.signature(function, follow_wrapped=False).bind(*args, **kwargs).arguments
        # This definition returns tuples as dicts, so a recursive call gets a second, plain one.
        name = self.new_name(function.__code__.co_name, object())
        self.define(name, function, gives_outputs=True)
        texts = [f"{key}={self.expression(key, value, position)}" for key, value in given.items()]
        self.statements.append(Statement(f"{name}({', '.join(texts)})", position))

    def text(self) -> str:
        return "\n".join(statement.text for statement in self.statements)

    def trace(self, line: int, column: int) -> Position:
        """Returns the place in the user's files that a place in the formula came from."""
        for statement in self.statements:
            if line <= (length := statement.text.count("\n") + 1):
                return statement.trace(line, column)
            line -= length
        return self.statements[-1].position

    def new_name(self, name: str, value: Any, hidden: frozenset[str] = frozenset()) -> str:
        """Takes an unused top-level name like `name`. Local variables hide the names `hidden`."""
        name = name.replace(".", "_")
        while name in self.values or name in hidden or name in (*IMPORTED_NAMES, *vars(builtins)):
            name += "_"
        self.values[name] = value
        return name

    def name_for(
        self, wanted: str, value: Any, position: Position, hidden: frozenset[str] = frozenset()
    ) -> str:
        """Returns a top-level name for the value, which is defined at the value's first use."""
        known = [name for name, other in self.values.items() if other is value]
        has_identity = is_input(value) or callable(value) or isinstance(value, (list, dict))
        for name in known:
            if name not in hidden and (has_identity or name == wanted):
                return name
        name = self.new_name(wanted, value, hidden)
        if known and has_identity:
            self.statements.append(Statement(f"{name} = {known[0]}", position))
        elif is_input(value):
            self.inputs[f"inputs.{name}"] = value
            # The server refuses an input that is not read, as in a branch that is not taken.
            self.statements.append(Statement(name, position))
        elif function := plain_function(value):
            self.define(name, function)
        else:
            text = self.expression(wanted, value, position)
            self.statements.append(Statement(f"{name} = {text}", position))
        return name

    def expression(self, name: str, value: Any, position: Position) -> str:
        """Writes a value, which the user knows as `name`, for the formula's top level."""
        if is_input(value) or plain_function(value):
            return self.name_for(name, value, position)
        if value is None or value is ... or isinstance(value, (bool, str)):
            return "..." if value is ... else repr(value)
        if isinstance(value, int):
            return repr(int(value))
        if isinstance(value, float):
            sign = "-" if value < 0 else ""
            return repr(float(value)) if math.isfinite(value) else f"{sign}np.{abs(value)}"
        if isinstance(value, range):
            return repr(value)
        if isinstance(value, (tuple, list)):
            items = "".join(f"{self.expression(name, item, position)}, " for item in value)
            return f"[{items}]" if isinstance(value, list) else f"({items})"
        if isinstance(value, dict) and all(isinstance(key, str) for key in value):
            pairs = (f"{key!r}: {self.expression(name, value[key], position)}" for key in value)
            return f"{{{', '.join(pairs)}}}"
        if text := self.library_name(value):
            return text
        raise unsupported(
            position,
            f"`{name}` is a {type(value).__name__}, which cannot be sent to the server. It takes "
            "arrays, numbers, Python functions, and the functions of np, ndimage and signal",
        )

    def library_name(self, value: Any) -> str | None:
        if isinstance(value, np.random.Generator):
            self.generator = self.generator or value
        return library_name(value)

    def reference(
        self, function: FunctionType, free: DottedName, position: Position, hidden: frozenset[str]
    ) -> str:
        """Returns the text that replaces one of the function's free names in the formula."""
        try:
            value, used = look_up(function, free[0]), 1
        except (LookupError, ValueError):
            if free[0] in IMPORTED_NAMES:
                return ".".join(free)
            raise NameError(f"{position.file}:{position.line}: `{free[0]}` is undefined.") from None
        while used < len(free) and is_namespace(value):
            value, used = getattr(value, free[used]), used + 1
        name = ".".join(free[:used])
        if self.library_name(value) != name:
            name = self.name_for(name, value, position, hidden)
        return ".".join([name, *free[used:]])

    def define(self, name: str, function: FunctionType, gives_outputs: bool = False) -> None:
        source = read_source(function.__code__)
        replacements = tuple(
            self.reference(function, free, position, source.local_names)
            for free, position in source.free_names.items()
        )
        defaults: list[str] = []
        for each in inspect.signature(function, follow_wrapped=False).parameters.values():
            if each.default is not each.empty:
                defaults.append(self.expression(each.name, each.default, source.position))
            elif defaults:  # a keyword-only parameter is written as a plain one, which needs this
                defaults.append("None")
        self.statements.append(
            write_definition(source, name, replacements, tuple(defaults), gives_outputs)
        )


def plain_function(value: Any) -> FunctionType | None:
    """Returns the function whose source the server needs in order to call `value`, if any."""
    if isinstance(value, ServerFunction):
        return value.function
    return value if isinstance(value, FunctionType) and not library_name(value) else None


def as_returned(output: Any) -> Any:
    """Converts an array with no axes to the scalar that NumPy would have given."""
    return output[()] if isinstance(output, np.ndarray) and not output.ndim else output


class ServerFunction:
    """A Python function that runs on a server. Client.function makes one."""

    def __init__(
        self, client: Client, function: Callable[..., Any], fields: Mapping[str, Any]
    ) -> None:
        if not (plain := plain_function(function)):
            raise TypeError(f"Only a function that a `def` defines can be sent, not {function!r}.")
        functools.update_wrapper(self, plain, updated=())
        self.client, self.function, self.fields = client, plain, fields
        self.source = read_source(plain.__code__)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        formula = CallFormula(self.function, args, kwargs)
        fields = {**self.fields, **formula.inputs}
        if formula.generator and fields.get("seed") is None:
            fields["seed"] = int(formula.generator.integers(SEED_LIMIT))
        try:
            outputs = self.client.compute(formula.text(), **fields)
        except KilnError as error:
            if not error.line or error.code not in ("formula_error", "value_error"):
                raise
            position = formula.trace(error.line, error.column or 0)
            source = linecache.getline(position.file, position.line).strip()
            raise KilnError({**error.report, **position._asdict(), "source": source}) from None
        if not isinstance(outputs, dict):
            return as_returned(outputs)
        keys = [str(i) for i in range(len(outputs))]
        if self.source.returns_tuple and outputs.keys() == set(keys):
            return tuple(as_returned(outputs[key]) for key in keys)
        return {name: as_returned(output) for name, output in outputs.items()}
