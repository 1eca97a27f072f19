"""The arguments that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fewframes.cli import completion

if TYPE_CHECKING:
    from fewframes.config.settings import Device

DEVICES: tuple["Device", ...] = ("auto", "cpu", "gpu", "tpu")


def regime_option(default: str) -> Any:
    help_text = f"The preset that the settings start from.  [default: {default}]"
    return typer.Option("--regime", metavar="NAME", help=help_text, autocompletion=completion.regimes)


AlgorithmArgument = Annotated[
    str,
    typer.Argument(
        metavar="ALGORITHM",
        help="An algorithm, such as dqn. See `fewframes list`.",
        autocompletion=completion.algorithms,
    ),
]
RunArgument = Annotated[Path, typer.Argument(metavar="RUN", help="A finished run's folder.")]
RegimeOption = Annotated[str | None, regime_option("100k; minatar-20k for MinAtar; control for vectors")]
SetOption = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a setting. Repeatable.", autocompletion=completion.assignments
    ),
]
PluginOption = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE", help="A Python file of your own algorithms or environments. Repeatable."),
]
ImportOption = Annotated[
    list[str] | None,
    typer.Option("--import", metavar="PACKAGE", help="The installed package that registers the run's environment."),
]
WandbOption = Annotated[
    str | None, typer.Option("--wandb", metavar="PROJECT", help="Log to Weights & Biases. May be ENTITY/PROJECT.")
]
StepOption = Annotated[
    int | None, typer.Option("--step", metavar="N", help="Use the policy of this step. Needs keep_snapshots=true.")
]
EvaluationSeedOption = Annotated[
    int | None, typer.Option("--seed", metavar="N", help="The episodes' seed.  [default: the run's]")
]
