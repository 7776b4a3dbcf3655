"""Users' own code, named as my_module:thing."""

import hashlib
import inspect
import marshal
import pkgutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from prl.errors import PrlError, UserCodeError

# Classes and functions passed to `run_study`, which may have no name that can be imported.
_passed: dict[str, Any] = {}


def named(given: Any) -> Any:
    """The same value or list, with each class or function replaced by a name that `load` knows."""
    if isinstance(given, list | tuple):
        things = [item for item in given if callable(item)]
        if len({named(thing) for thing in things}) < len(set(things)):
            raise PrlError("two of the functions or classes in a list have the same name")
        return [named(item) for item in given]
    if not callable(given):
        return given
    if not hasattr(given, "__qualname__"):
        raise PrlError(f"{given!r} must be a function or a class; give arguments in the study")
    name = f"{given.__module__}:{given.__qualname__}"
    _passed[name] = given
    return name


def search_beside(file: Path | None) -> None:
    """Let a study name modules that lie beside it."""
    if file and (folder := str(file.resolve().parent)) not in sys.path:
        sys.path.append(folder)


def load(name: str) -> Any:
    if name in _passed:
        return _passed[name]
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise PrlError(f"cannot load {name}: {error}") from None
    except Exception as error:
        raise UserCodeError(f"importing {name} raised {error!r}") from error


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """Lay any exception at the door of a user's code."""
    try:
        yield
    except PrlError:
        raise
    except (Exception, SystemExit) as error:
        raise UserCodeError(f"{what} raised {error!r}") from error


def fingerprint(thing: Any) -> dict[str, str]:
    """A digest of the module that a class or function is in, so that a resume sees a change."""
    module = getattr(thing, "__module__", "")
    file = getattr(sys.modules.get(module), "__file__", None)
    if file and module != "__main__" and Path(file).is_file():
        return {f"the module {module}": digest(Path(file).read_bytes())}
    # A script also holds the study, which may grow, and a notebook has no file: take the code.
    parts = [thing, *vars(thing).values()] if inspect.isclass(thing) else [thing]
    code = [
        (part.__code__.co_code, part.__code__.co_names, constants(part.__code__))
        for part in parts
        if inspect.isfunction(part)
    ]
    return {f"the code of {getattr(thing, '__qualname__', module)}": digest(marshal.dumps(code, 0))}


def constants(code: Any) -> list[Any]:
    return [
        (value.co_code, constants(value)) if inspect.iscode(value) else value
        for value in code.co_consts
    ]


def digest(content: bytes) -> str:
    return hashlib.blake2b(content, digest_size=10).hexdigest()
