"""Game names in their many spellings, and the reference scores that normalize returns."""

import csv
import re
from collections.abc import Iterable
from enum import Enum
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from fewframes.config.errors import InputError

CATCH = "catch"
CATCH_VERSION = "1"  # Raise it if the game ever changes, so that old and new scores are not pooled.
ATARI_EPISODE_FRAMES = 108_000  # Half an hour: the usual cap, which ALE's v5 ids have too.
FRAMES_PER_STEP = 4  # ALE's action repeat.


class Reference(NamedTuple):
    random: float
    human: float


class Baselines(NamedTuple):
    """The scores that need no learning."""

    random: float
    best_constant_action: float


def _read_table(name: str) -> list[dict[str, str]]:
    with Path(__file__).with_name(name).open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


# The figures are those of DQN Zoo (Quan and Ostrovski, 2020). The paper's Table 2 agrees on its 26 games.
REFERENCE_SCORES = {
    row["game"]: Reference(float(row["random"]), float(row["human"])) for row in _read_table("human_random.csv")
}
ATARI_57 = tuple(REFERENCE_SCORES)
ATARI_100K = (
    "alien", "amidar", "assault", "asterix", "bank_heist", "battle_zone", "boxing", "breakout", "chopper_command",
    "crazy_climber", "demon_attack", "freeway", "frostbite", "gopher", "hero", "jamesbond", "kangaroo", "krull",
    "kung_fu_master", "ms_pacman", "pong", "private_eye", "qbert", "road_runner", "seaquest", "up_n_down",
)  # fmt: skip
# MinAtar (Young and Tian 2019). Its -v0 ids have all six actions, as in its paper; -v1 has each game's minimal set.
MINATAR = tuple(f"MinAtar/{name}-v0" for name in ("Asterix", "Breakout", "Freeway", "Seaquest", "SpaceInvaders"))
MINATAR_IDS = (*MINATAR, *(game.replace("-v0", "-v1") for game in MINATAR))
STICKY_PROBABILITY = 0.25  # Machado et al. 2018.
MINATAR_STICKY_PROBABILITY = 0.1
SUITES = {"atari-100k": ATARI_100K, "atari-57": ATARI_57, "minatar": MINATAR}
# Measured by `fewframes baselines`; docs/results.md has the command.
MINATAR_BASELINES = {
    row["game"]: Baselines(float(row["random"]), float(row["best_constant_action"]))
    for row in _read_table("minatar_baselines.csv")
}

# ale-py ships these ROMs for multi-agent use only, and ends the process when asked to load one.
_MULTIPLAYER_ONLY = frozenset({"combat", "joust", "maze_craze", "warlords"})
# Titles on cartridges and in papers that differ from ALE's id in more than case and punctuation.
_TITLES = {
    "atlantis2": ("Atlantis II",),
    "basic_math": ("Fun with Numbers",),
    "berzerk": ("Berzek", "Bezerk", "Berserk"),
    "chopper_command": ("Chopper Cmd",),
    "earthworld": ("Swordquest: Earthworld",),
    "et": ("E.T. the Extra-Terrestrial",),
    "jamesbond": ("James Bond 007",),
    "koolaid": ("Kool-Aid Man",),
    "mario_bros": ("Mario Brothers",),
    "montezuma_revenge": ("Montezuma's Revenge", "Montezuma", "Montezuma's Revenge: Featuring Panama Joe"),
    "pitfall2": ("Pitfall II", "Pitfall II: Lost Caverns"),
    "pong": ("Video Olympics",),
    "robotank": ("Robot Tank",),
    "tic_tac_toe_3d": ("3-D Tic-Tac-Toe",),
    "trondead": ("Tron: Deadly Discs",),
    "tutankham": ("Tutankam", "Tutankhamun"),
    "up_n_down": ("Up and Down", "Up & Down"),
    "video_cube": ("Atari Video Cube",),
    "wizard_of_wor": ("Wizard of War",),
}


@cache
def all_games() -> tuple[str, ...]:
    """Every ALE game, and Catch. The ROM folder is listed, since importing ale-py is slow."""
    spec = find_spec("ale_py")
    roms = Path(spec.origin).with_name("roms").glob("*.bin") if spec and spec.origin else ()
    return tuple(sorted(({rom.stem for rom in roms} - _MULTIPLAYER_ONLY) | {*ATARI_57, CATCH}))


class GameFamily(Enum):
    """What plays a game. The name alone decides, so a stored run's family is known without its plugins."""

    ATARI = "atari"
    CATCH = "catch"
    MINATAR = "minatar"
    GYMNASIUM = "gymnasium"  # Any other id, the user's own included.

    @property
    def uses_gymnasium(self) -> bool:
        """Whether its games are played through Gymnasium. The others have our own frame stack of grey pixels."""
        return self in (GameFamily.MINATAR, GameFamily.GYMNASIUM)

    @property
    def frames_per_step(self) -> int:
        return 1 if self.uses_gymnasium else FRAMES_PER_STEP


def game_family(game: str) -> GameFamily:
    """The family of a run's `game`."""
    if game in all_games():
        return GameFamily.CATCH if game == CATCH else GameFamily.ATARI
    return GameFamily.MINATAR if game in MINATAR_IDS else GameFamily.GYMNASIUM


def _bare(name: str) -> str:
    name = re.sub(r"^(ale[/:]|atari[_/])|(noframeskip|deterministic)?(-v[0345])?$", "", name.strip().lower())
    return re.sub(r"[^a-z0-9]", "", name)


@cache
def _games_by_bare_name() -> dict[str, str]:
    return {_bare(title): game for game in all_games() for title in (game, *_TITLES.get(game, ()))}


def find_game(name: str) -> str | None:
    """The ALE id for any usual spelling (`Ms. Pac-Man`, `ALE/MsPacman-v5`), or None.

    An id that ALE never had is another game's: `Breakout-v1` may be MinAtar's, and `Blackjack-v0` is Gym's card game.
    """
    if name.strip().lower() == "blackjack-v0":
        return None
    return _games_by_bare_name().get(_bare(name))


def built_in_package(game: str) -> str:
    """What defines a game that is not the user's own."""
    family = game_family(game)
    return "ale-py" if family is GameFamily.ATARI else family.value


def sticky_actions_of_id(name: str) -> bool | None:
    """Whether one of ale-py's Gymnasium ids means sticky actions. None for any other spelling of a game.

    An id that means another frame skip than ours is refused.
    """
    spelling = name.strip().lower().removeprefix("ale_py:")
    suffix = re.search(r"(noframeskip|deterministic)?-v([045])$", spelling)
    if suffix is None:
        return True if re.fullmatch(r"ale/\w+", spelling) else None  # With no version, Gymnasium takes the latest.
    kind, version, game = suffix[1], suffix[2], find_game(spelling)
    is_random = version != "5" and not kind
    if is_random or (kind, game) == ("deterministic", "space_invaders"):
        raise InputError(
            f"The id {name.strip()} means a frame skip of {'2 to 4 at random' if is_random else 3}, and fewframes "
            f"always skips {FRAMES_PER_STEP}. For that, name the game as {game}"
            + ("." if version == "4" else ", and set sticky_actions=true as this id has it.")
        )
    return version != "4"


def sticky_actions_of_ids(names: Iterable[str], default: bool, *, is_chosen: bool) -> bool | None:
    """The same for the games of one series, which share a protocol. None if no id says, or if the user has chosen."""
    meant = {name: sticky_actions_of_id(name) for name in names}
    if is_chosen or all(sticky is None for sticky in meant.values()):
        return None
    examples = {default if sticky is None else sticky: name for name, sticky in meant.items()}
    if len(examples) > 1:
        raise InputError(
            f"{examples[True]} has sticky actions and {examples[False]} has none, but the games of a series share one "
            "protocol. Spell the games alike, or set sticky_actions."
        )
    return True in examples


def refuse_multiplayer_game(name: str) -> None:
    if _bare(name) in map(_bare, _MULTIPLAYER_ONLY):
        raise InputError(f"ALE has no single-player version of {name!r}. `fewframes list` shows the games.")


def folder_name(game: str) -> str:
    """A game as one part of a path. Gymnasium's ids may have a slash, and never a plus."""
    return game.replace("/", "+")


def game_of_folder(name: str) -> str:
    return name.replace("+", "/")


def human_normalized(game: str, score: float) -> float | None:
    """The human-normalized score (Eq. 16): 0 is random play and 1 the human tester. None without their scores."""
    reference = REFERENCE_SCORES.get(game)
    if reference is None:
        return None
    return (score - reference.random) / (reference.human - reference.random)
