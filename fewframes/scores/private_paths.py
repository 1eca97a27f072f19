"""The hiding of a machine's folders in what is to be published."""

import json
import re
import zlib
from collections.abc import Collection
from typing import Any

# Neither a closing tag, as in `</b>`, nor the slash of a Gymnasium id starts a path.
_FOLDERS = r"(?<![\w.:/\\)+<-])(?:[A-Za-z]:|~)?[/\\]+(?:(?:[\w.@+~=-]+ ){0,2}[^\s/\\'\"]+[/\\]+)+"


def without_folders(value: Any, names: Collection[str] = ()) -> Any:
    """The value with a hash for the folders of each absolute path: private, and still unlike other paths.

    The user's own `names` stay as they are wherever they stand, even if they look like paths.
    """
    like_paths = sorted((name for name in names if re.search(_FOLDERS, name)), key=len, reverse=True)
    pattern = re.compile("|".join([*map(re.escape, like_paths), f"(?P<folders>{_FOLDERS})"]))

    def hidden(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: hidden(inner) for key, inner in item.items()}
        if isinstance(item, list | tuple):
            return list(map(hidden, item))
        if not isinstance(item, str):
            return item
        return pattern.sub(lambda match: f"folder-{crc32(match[0])}/" if match["folders"] else match[0], item)

    return hidden(value)


def crc32(value: Any) -> str:
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"
