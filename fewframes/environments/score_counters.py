"""Rewards that stay right when an Atari game's score counter overflows.

ALE's reward is the change in the counter on the screen, so one that wraps from 999,990 to 0 costs the agent all that
it has won. The tables are for ale-py 0.12.1. A game that is in none of them needs no correction, since its counter
stops at the top (Seaquest), cannot reach it (Pong, Skiing), or is unwrapped by ALE (Asteroids, Space Invaders).
"""

from typing import Any, NamedTuple

from ale_py import ALEInterface

_MILLION = 1_000_000

# The score at which the counter, as far as ALE reads it, starts again from 0.
WRAPS_AT = {
    **dict.fromkeys((
        "air_raid", "alien", "amidar", "asterix", "atlantis2", "bank_heist", "battle_zone", "berzerk", "crossbow",
        "defender", "demon_attack", "donkey_kong", "elevator_action", "et", "frostbite", "gopher", "gravitar",
        "jamesbond", "journey_escape", "kangaroo", "klax", "koolaid", "krull", "lost_luggage", "mario_bros",
        "montezuma_revenge", "ms_pacman", "name_this_game", "pacman", "phoenix", "pitfall", "pooyan", "private_eye",
        "qbert", "riverraid", "road_runner", "sir_lancelot", "star_gunner", "time_pilot", "trondead", "up_n_down",
        "venture", "video_pinball", "yars_revenge", "zaxxon",
    ), _MILLION),
    **dict.fromkeys(("carnival", "mr_do", "turmoil"), 100_000),
    **dict.fromkeys(("frogger", "keystone_kapers", "king_kong", "tutankham"), 10_000),
    "atlantis": 100 * _MILLION,
    "solaris": 10 * _MILLION,
    "wizard_of_wor": 200_000,
    "laser_gates": 60_000,  # Its ten-thousands are binary, so that ALE reads 100,000 after 159,999, and so on.
    "robotank": 256 * 12,  # A byte counts squadrons of 12 tanks.
    "breakout": 1_000,
    "entombed": 256,
    "flag_capture": 100,
}  # fmt: skip

# Points that ALE adds by misreading the counter.
FALSE_GAINS = {
    # At a million these stop and show six symbols, which ALE takes for digits above 9.
    "hero": 1_222_221 - _MILLION,
    "kung_fu_master": 1_666_665 - _MILLION,
    "enduro": 6 * 300,  # ALE takes day 10 for day 16, at 300 cars a day.
}


class _Counter(NamedTuple):
    points_by_address: dict[int, int]  # Each byte is binary-coded decimal.
    wraps_at: int

    def read(self, ale: ALEInterface) -> int:
        ram = ale.getRAM().tobytes()
        return sum((ram[at] // 16 * 10 + ram[at] % 16) * points for at, points in self.points_by_address.items())


# In these ALE turns a negative reward into 0, and so drops the points that wrap the counter. Only the RAM has them.
_HIDDEN_WRAPS = {
    "centipede": _Counter({0x76: 1, 0x75: 100, 0x74: 10_000}, _MILLION),
    "crazy_climber": _Counter({0x02: 100, 0x03: 1_000, 0x04: 10_000, 0x05: 100_000}, _MILLION),
    "tetris": _Counter({0x71: 1, 0x72: 100}, 10_000),
}
_MOST_POINTS_ONTO_ZERO = 1_000


def act(ale: ALEInterface, game: str, *action: Any) -> int:
    """ALE's `act` for one frame, with the true reward. It keeps no state, so resets and resumed runs need no care."""
    if counter := _HIDDEN_WRAPS.get(game):
        return _act_watching(counter, ale, *action)
    reward = ale.act(*action)
    if wraps_at := WRAPS_AT.get(game):
        return _unwrapped(reward, wraps_at)
    if (false_gain := FALSE_GAINS.get(game)) and false_gain <= reward < 1.1 * false_gain:
        return reward - false_gain
    return reward


def _unwrapped(reward: int, wraps_at: int) -> int:
    """No game takes away half of its counter's range in one frame, so such a fall is a wrap."""
    return reward + wraps_at if reward < -wraps_at / 2 else reward


def _act_watching(counter: _Counter, ale: ALEInterface, *action: Any) -> int:
    before, reward = counter.read(ale), ale.act(*action)
    if reward or before < counter.wraps_at / 2:
        return reward
    after = counter.read(ale)
    points = _unwrapped(after - before, counter.wraps_at)
    # A counter that is cleared as the game ends has not wrapped.
    is_cleared = after == 0 and points > _MOST_POINTS_ONTO_ZERO
    return 0 if is_cleared else max(points, 0)


class CorrectedEmulator:
    """An emulator whose `act` gives true rewards, for a Gymnasium environment that is built on ale-py's."""

    def __init__(self, ale: ALEInterface, game: str) -> None:
        self._ale, self._game = ale, game

    def act(self, *action: Any) -> int:
        return act(self._ale, self._game, *action)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._ale, name)
