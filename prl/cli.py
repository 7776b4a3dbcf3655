"""The command line of prl.run, made from the declared keys."""

import argparse
from pathlib import Path
from typing import Any, NoReturn, get_origin

import prl
from prl.errors import PrlError
from prl.keys import OPTIONS, SETTINGS, TRUTHS, Key, describe
from prl.study import Study, read_study

DESCRIPTION = """Run a study of parallel learners, under mpirun or in one process. Keys given here
win over the study file's. A list such as 50,75 sweeps a key, and every combination is an arm.
A merge's parameter X is --merge-X. Defaults are mountain car's."""


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise PrlError(message)


def help_text(key: Key) -> str:
    default = ",".join(key.default) if isinstance(key.default, tuple) else key.default
    shown = "(default" not in key.help and default not in ("", False, float("inf"))
    shown = (shown or key.name == "epsilon") and get_origin(key.kind) is not dict
    kind = "" if key.kind in (str, bool, int | str) else f": {describe(key.type)}"
    return f"{key.help}{kind}{f' (default: {default})' if shown else ''}"


def make_parser() -> Parser:
    parser = Parser(
        prog="python -m prl.run",
        usage="%(prog)s [STUDY.toml] [--KEY VALUE]... [--out FILE.h5]",
        description=DESCRIPTION,
    )
    parser.add_argument("--version", action="version", version=f"prl {prl.__version__}")
    for title, keys in [
        ("keys that can be swept", [key for key in SETTINGS.values() if key.swept]),
        ("keys that all arms share", [key for key in SETTINGS.values() if not key.swept]),
        ("options that never change a result", list(OPTIONS.values())),
    ]:
        group = parser.add_argument_group(title)
        for key in keys:
            action = "store_true" if key.kind is bool else "store"
            extra: dict[str, Any] = {} if key.kind is bool else {"metavar": "X"}
            flag = f"--{key.name.replace('_', '-')}"
            group.add_argument(flag, action=action, help=help_text(key), **extra)
    return parser


def study_from(arguments: list[str]) -> Study:
    """Not parsed by argparse, since a merge's parameters are keys that it cannot know."""
    if asked := {"-h", "--help", "--version"}.intersection(arguments):
        make_parser().parse_args(sorted(asked))
    switches = {name for name, key in (SETTINGS | OPTIONS).items() if key.kind is bool}
    files, keys, words = [], {}, arguments[::-1]
    while words:
        word = words.pop()
        if not word.startswith("--"):
            files.append(word)
            continue
        flag, joined, value = word.partition("=")
        name = flag[2:].replace("-", "_")
        if not joined:
            follows = bool(words) and not words[-1].startswith("--")
            if name in switches and not (follows and words[-1].lower().split(",")[0] in TRUTHS):
                value = "true"
            elif follows:
                value = words.pop()
            elif name in SETTINGS | OPTIONS or name.startswith("merge_"):
                raise PrlError(f"{flag} needs a value")
        keys[name] = value  # the last one wins, so that a script's keys can be overridden
    if len(files) > 1 or (files and files[0].startswith("-")):
        stray = next((file for file in files if not file.endswith(".toml")), files[-1])
        raise PrlError(
            f"cannot place {stray!r}: give one study file at most, keys as --KEY VALUE, "
            "and lists with commas and no spaces"
        )
    return read_study(Path(files[0]) if files else None, keys)
