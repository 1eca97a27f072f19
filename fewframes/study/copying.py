"""A copy of a study that stands alone: its file and its plugins, for another machine or a job that starts later."""

from pathlib import Path

import tomli_w

from fewframes.config.errors import InputError
from fewframes.study.file import Study
from fewframes.study.source import parse_toml


def copy_study(study: Study, folder: Path) -> Path:
    """Copies the study, and returns the new study file. Nothing that is there is overwritten."""
    path = folder / f"{study.name}.toml"
    # A folder each, since runs know a plugin by its file name and two may share one.
    places = [
        Path(f"{study.name}-plugins", str(index), plugin.path.name) for index, plugin in enumerate(study.plugins, 1)
    ]
    try:
        contents = {
            folder / place.parent / name: (plugin.path.parent / name).read_bytes()
            for place, plugin in zip(places, study.plugins, strict=True)
            for name in plugin.files
        }
        contents[path] = (_with_plugins(study.text, places) if places else study.text).encode()
        if taken := [str(file) for file in contents if file.exists()]:
            raise InputError(f"{taken[-1]} exists already. Choose another folder.")
        for file, content in contents.items():
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
    except OSError as error:
        raise InputError(f"Cannot copy the study to {folder}: {error.strerror}.") from None
    return path


def _with_plugins(text: str, places: list[Path]) -> str:
    table = {key.strip().lower(): value for key, value in parse_toml(text).items()}
    return tomli_w.dumps(table | {"plugins": [place.as_posix() for place in places]})
