"""Settings from the command line. `Config` gives their values a type, and checks them."""

import re
import tomllib
from pathlib import Path
from typing import Any

from foxhunt_rt.errors import InputError, naming_arm
from foxhunt_rt.files import user_path

_QUOTES_AND_SPACES = "\"' \t"


def read_settings(
    file: Path | None, assignments: list[str] | None, **flags: int | None
) -> dict[str, Any]:
    """`--set` goes on top of the file, and a flag such as `--folds` on top of both."""
    return (
        (_read_toml(user_path(file, "--config")) if file else {})
        | dict(map(_split, assignments or ()))
        | {key: value for key, value in flags.items() if value is not None}
    )


def read_arms(options: list[str] | None) -> dict[str, dict[str, str]] | None:
    """Each is NAME or NAME:key=value,... A value may hold commas, as `positions=0,1` does."""
    arms = {}
    for option in options or ():
        name, _, settings = (part.strip() for part in option.partition(":"))
        if "=" in name:
            raise InputError(f"--arm {option!r} has no name. Write it like --arm short:horizon=50.")
        if name in arms:
            raise InputError(f"Two arms are called {name!r}. Give each its own name.")
        items = re.split(r",(?=[^,]*=)", settings.rstrip(",")) if settings else []
        with naming_arm(name):
            arms[name] = dict(_split(item, "--arm", f"{name}:cost_bps=2") for item in items)
    return arms or None


def read_vary(options: list[str] | None) -> dict[str, str] | None:
    vary: dict[str, str] = {}
    for option in options or ():
        key, values = _split(option, "--vary", example="gamma=0.9..0.99")
        if key in vary:
            raise InputError(f"--vary names {key} twice. Give its choices once, like {key}=a,b.")
        vary[key] = values
    return vary or None


def _read_toml(file: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as problem:
        raise InputError(f"Cannot read {file}: {problem.strerror}. Check --config.") from None
    except UnicodeDecodeError:
        raise InputError(f"{file} is not UTF-8 text, as TOML must be. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as problem:
        raise InputError(
            f"{file} is not valid TOML: {problem}. Write one setting a line, like cost_bps = 0.5, "
            'bridge = "off" or positions = [0, 1].'
        ) from None


def _split(assignment: str, option: str = "--set", example: str = "cost_bps=2") -> tuple[str, str]:
    key, _, value = (part.strip(_QUOTES_AND_SPACES) for part in assignment.partition("="))
    if not key or not value:
        raise InputError(
            f"{option} {assignment!r} is not key=value. Write it like {option} {example}."
        )
    return key, value
