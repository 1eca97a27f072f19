"""Finding a study file, the user's or a shipped one, and reading it as editors save it."""

import re
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Any

import tomli

import fewframes
from fewframes.config.catalog import expand_home
from fewframes.config.errors import InputError, quoted, unknown
from fewframes.config.limits import MAX_KEY_PARTS, MAX_NUMBER_DIGITS, MAX_STUDY_FILE_BYTES
from fewframes.config.names import printable
from fewframes.config.text_files import decode_text, read_limited

_KEY_PART = r"""(?:[\w-]+|'[^'\n]*'|"(?:[^"\\\n]|\\.)*")"""
_DEEP_KEY = re.compile(rf"^[ \t\[]*(?:{_KEY_PART}[ \t]*\.[ \t]*){{{MAX_KEY_PARTS}}}", re.MULTILINE)
# In any base. Python refuses to print an integer of some thousand digits.
_LONG_NUMBER = re.compile(rf"[=,\[\n][ \t]*[+-]?[0-9]\w{{{MAX_NUMBER_DIGITS}}}")


def shipped_studies() -> dict[str, Path]:
    package = Path(fewframes.__file__).parent
    in_wheel, in_checkout = package / "studies", package.parent / "studies"
    return {path.stem: path for path in sorted((in_wheel if in_wheel.is_dir() else in_checkout).glob("*.toml"))}


def locate(file_or_name: str) -> Path:
    """The study's file. A file of that name wins over a shipped study; a folder, as from `--out quick`, does not."""
    path, shipped = expand_home(file_or_name), shipped_studies()
    try:
        if path.exists() and not path.is_dir():
            return path.absolute()
    except OSError as error:
        raise InputError(f"Cannot read the study file {path}: {error.strerror}.") from None
    if own := shipped.get(file_or_name.lower()):
        _refuse_edited_copy(file_or_name, own)
        return own
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a study file, or a shipped study: {', '.join(shipped)}.")
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"There is no study file {path}. The shipped studies are run by name: {', '.join(shipped)}.")
    raise unknown("study", file_or_name, shipped)


def _refuse_edited_copy(name: str, shipped: Path) -> None:
    """Either guess could train the wrong study for days, and both would use the same folder."""
    for local in (Path(f"{name}.toml"), Path(shipped.name)):
        if local.is_file() and not _has_text(local, read_text(shipped)):
            raise InputError(
                f"{name} is a shipped study, and {local} in this folder differs from it. Say which one you mean.\n"
                f"  For your file, give:         {local}\n"
                f"  For the shipped study, give: {shlex.quote(str(shipped))}"
            )


def _has_text(path: Path, text: str) -> bool:
    with suppress(InputError):
        return read_text(path).splitlines() == text.splitlines()
    return False


def is_the_demonstration(text: str) -> bool:
    """Whether a study file is the shipped `quick`, or an unedited copy of it."""
    path = shipped_studies().get("quick")
    return path is not None and _has_text(path, text)


def read_text(path: Path) -> str:
    content = read_limited(path, "study file", MAX_STUDY_FILE_BYTES)
    try:
        text = decode_text(content)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    # Text pasted from a web page has no-break spaces, which look like the ones that TOML wants.
    return text.replace("\N{NO-BREAK SPACE}", " ")


def parse_toml(text: str) -> dict[str, Any]:
    # Looked for first, since the parser's memory grows with the square of a key's parts. Its own limit of 1,000 parts
    # lets 100 kB of keys take 200 MB, so the limit on a file's size is not enough.
    if deep := _DEEP_KEY.search(text):
        raise InputError(f"The key {quoted(deep[0].strip())} is nested too deeply: past {MAX_KEY_PARTS} parts.")
    if _LONG_NUMBER.search(text):
        raise InputError(f"A number may have up to {MAX_NUMBER_DIGITS} digits.")
    try:
        return tomli.loads(text)
    except RecursionError:
        raise InputError("It is nested too deeply. A list holds only values, and no table is in a list.") from None
    except tomli.TOMLDecodeError as error:
        number, lines = getattr(error, "lineno", 0), text.split("\n")
        line = lines[number - 1].strip() if 0 < number <= len(lines) else ""
        shown = f"\n    {printable(line[:200])}" if line else ""
        hint = '\nText goes in straight quotes, as in games = ["pong"].' if "Invalid value" in str(error) else ""
        raise InputError(f"This is not valid TOML: {error}.{shown}{hint}") from None
