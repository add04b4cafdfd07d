"""An exception for each status of the plugin."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class Error(Exception):
    """What Axfold raises. `argument` names the argument at fault, such as "x.order", or is None."""

    argument: str | None = None


class InternalError(Error, RuntimeError):
    """A fault of Axfold or of a device."""


class ArgumentError(Error, ValueError):
    """The call is wrong: a name, a type, an axis."""


class InputError(Error, ValueError):
    """The data is missing or damaged, or has no answer."""


class UnavailableError(Error, RuntimeError):
    """The backend, or a library that the result needs, is not there."""


class OutputError(Error, OSError):
    """The output could not, or may not, be written."""


class UnsupportedError(Error, TypeError):
    """Sound data of a kind that this version does not handle."""


class OutOfMemoryError(Error, MemoryError):
    """An allocation failed. Worth retrying."""


class BusyError(Error, OSError):
    """Another process holds a file. Worth retrying."""


class AxfoldWarning(UserWarning):
    """The call succeeded, but perhaps not as it was meant."""


BY_STATUS: dict[int, type[Error]] = {
    2: ArgumentError,
    3: InputError,
    4: UnavailableError,
    5: OutputError,
    6: UnsupportedError,
    7: OutOfMemoryError,
    8: BusyError,
}


def blame(kind: type[Error], argument: str, message: str) -> Error:
    error = kind(message)
    error.argument = argument or None
    return error


@contextmanager
def known_as(name: str) -> Iterator[None]:
    """Around calls on one operand, whose errors have the plugin's name for it, not the user's."""
    try:
        yield
    except Error as error:
        if error.argument:
            theirs = error.argument.partition(".")[0]
            error.argument = name + error.argument.removeprefix(theirs)
            if isinstance(error, ArgumentError):  # the others begin with a file's name
                error.args = (re.sub(rf"^{theirs}(?=(\.\w+)?:? )", name, str(error)),)
        raise


def from_status(status: int, message: str, argument: str) -> Error:
    if argument == "destination":  # the table's name for it
        argument, message = "out", message.replace("destination", "out")
    message = re.sub(r"with --force$", "with force=True", message)
    return blame(BY_STATUS.get(status, InternalError), argument, message)
