"""The plugin's descriptions of its operations, and the functions made of them."""

import textwrap
from collections import namedtuple
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from . import _types

OPERAND, OPERANDS, BOOL, INTEGER, REAL, TEXT, CHOICE, INTEGERS, AXES = range(9)
ANNOTATIONS = {
    OPERAND: "Operand",
    OPERANDS: "Operand | Iterable[Operand]",
    BOOL: "bool",
    INTEGER: "SupportsIndex",
    REAL: "float",
    TEXT: "str",
    INTEGERS: "SupportsIndex | Sequence[SupportsIndex]",
    AXES: "Axes",
}
GRADES = {
    1: "Reproducible: the same bits on every backend, thread count and memory budget.",
    2: "Exact: the correctly rounded result of the inputs.",
}
# What every function takes after its operation's own arguments, in the order of _calls.call.
SETTINGS: dict[str, tuple[str, object]] = {
    "out": ("Any", None),
    "output": ("Output | None", None),
    "force": ("bool", False),
    "backend": ("Backend | None", None),
    "threads": ("int | None", None),
    "memory": ("int | str | None", None),
    "device_memory": ("int | str | None", None),
    "report": ("dict[str, Any] | None", None),
}


class Port:
    def __init__(
        self,
        name: str,
        kind: int,
        required: bool,
        text: str,
        default: str | None,
        choices: list[str],
    ) -> None:
        self.name, self.kind, self.required, self.choices = name, kind, required, choices
        self.help = text
        self.is_operand = kind in (OPERAND, OPERANDS)
        self.takes_several = kind == OPERANDS
        parsers: dict[int, Callable[[str], object]] = {
            BOOL: "true".__eq__,
            INTEGER: int,
            REAL: float,
            TEXT: str,
            CHOICE: str,
        }
        self.default = parsers[kind](default) if default and kind in parsers else None
        if default and self.default is None:
            self.help += f" Default: {default}."

    def annotation(self) -> str:
        if self.kind != CHOICE:
            return ANNOTATIONS[self.kind]
        return "DType" if {"int64", "float64"} & {*self.choices} else f"Literal{self.choices}"

    def declaration(self) -> str:
        if self.required:
            return f"{self.name}: {self.annotation()}"
        optional = " | None" if self.default is None else ""
        return f"{self.name}: {self.annotation()}{optional} = {self.default!r}"


class Operation:
    def __init__(self, name: str, grade: int, summary: str, text: str, *lists: Any) -> None:
        self.name, self.grade, self.summary, self.help = name, grade, summary, text
        self.inputs, self.parameters, self.results = ([Port(*p) for p in ports] for ports in lists)
        self.ports = self.inputs + self.parameters
        self.result_type: Any = None
        if len(self.results) > 1:
            title = name.title().replace("_", "") + "Result"
            names = [port.name for port in self.results]
            self.result_type = namedtuple(title, names, module="axfold")  # type: ignore[misc]
            self.result_type.__doc__ = f"The results of {name}."

    def declarations(self, settings: dict[str, tuple[str, object]]) -> list[str]:
        """Inputs may be positional, up to a required one that follows an optional one."""
        positional = 0
        for port in self.inputs:
            if port.required and not all(p.required for p in self.inputs[:positional]):
                break
            positional += 1
        declared = [port.declaration() for port in self.ports]
        declared.insert(positional, "*")
        for name, (annotation, default) in settings.items():
            if name != "out" or not self.result_type:
                declared.append(f"{name}: {annotation}" + f" = {default}" * (default is not ...))
        return declared

    def docstring(self) -> str:
        def section(title: str, ports: Sequence[Port]) -> Iterator[str]:
            yield f"\n{title}\n{'-' * len(title)}"
            for port in ports:
                yield port.name + (f" : {{{', '.join(port.choices)}}}" if port.choices else "")
                yield from textwrap.wrap(
                    port.help, 80, initial_indent="    ", subsequent_indent="    "
                )

        settings = ", ".join(name for name in SETTINGS if name != "out" or not self.result_type)
        lines = [f"{self.summary}.\n", textwrap.fill(self.help, 80), f"\n{GRADES[self.grade]}"]
        lines += [*section("Parameters", self.ports), settings, "    See help(axfold)."]
        return "\n".join([*lines, *section("Returns", self.results)])

    def function(self, call: Callable[..., Any]) -> Any:
        """Compiled from text, so that Python itself binds the arguments and reports mistakes."""
        given = "".join(f"{port.name}, " for port in self.ports)
        settings = ["None" if name == "out" and self.result_type else name for name in SETTINGS]
        source = (
            "from __future__ import annotations\n"
            f"def {self.name}({', '.join(self.declarations(SETTINGS))}) -> Any:\n"
            f"    return _call(_operation, ({given}), {', '.join(settings)})"
        )
        scope: dict[str, Any] = {**vars(_types), "_call": call, "_operation": self}
        scope["__name__"] = "axfold"
        exec(compile(source, f"<axfold.{self.name}>", "exec"), scope)
        scope[self.name].__doc__ = self.docstring()
        return scope[self.name]
