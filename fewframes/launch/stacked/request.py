"""What a study asks of a stack, and what the stack's supervisor then tells its processes."""

from pathlib import Path

from pydantic import BaseModel

from fewframes.launch.resolving import Request, make_request
from fewframes.launch.supervision.scratch import SharedFile


class StackedRun(BaseModel):
    """The arguments that `fewframes train` would be given, and the file for what it would print."""

    algorithm: str
    game: str
    regime: str
    out: Path
    plugins: list[Path]
    overrides: dict[str, str]
    variant: str | None
    log_path: Path

    def request(self) -> Request:
        return make_request(
            self.algorithm, self.game, self.regime, self.out, self.plugins, self.overrides, {}, self.variant
        )


class StackRequest(BaseModel):
    runs: list[StackedRun]
    frames_on_device: bool


class StackJob(BaseModel):
    run_scratches: list[Path]
    exchanges: SharedFile
    frames_on_device: bool
    supervisor_pid: int
