"""The signals that ask a run or a study to stop."""

import signal

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
# A terminal and a wrapper such as `uv run` may both pass on one Ctrl-C.
SAME_KEYPRESS_SECONDS = 1.0


def signals_to_handle() -> list[signal.Signals]:
    """The stop signals, less a hang-up that `nohup` said to ignore."""
    return [number for number in STOP_SIGNALS if number.name != "SIGHUP" or signal.getsignal(number) != signal.SIG_IGN]
