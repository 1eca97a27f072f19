"""A run on the screen: progress, rates, the learning curve and the nodes."""

from collections.abc import Iterator

from rich.console import ConsoleOptions, RenderableType
from rich.table import Table
from rich.text import Text

from fewframes.config.names import printable, printable_lines
from fewframes.config.wording import describe_normalized, format_duration, format_rate
from fewframes.dashboard.curve import draw_curve
from fewframes.dashboard.run_view import RunView
from fewframes.dashboard.text import STYLES, progress_line
from fewframes.runs.diagnostics import SCALARS
from fewframes.scores.scales import shipped_baselines

_CURVE_LINES = 7
_MOST_ACTIONS = 3
_QUIET_NODE_SECONDS = 10.0


def run_screen(run: RunView, options: ConsoleOptions) -> Iterator[RenderableType]:
    name = f"{run.variant} ({run.algorithm})" if run.variant not in (None, run.algorithm) else run.algorithm
    yield Text.assemble(
        (printable(f"{name} on {run.game}, seed {run.seed}"), "bold"),
        (printable(f"   {run.regime}, {run.runtime}, {run.device}"), "dim"),
    )
    yield _state_line(run)
    if run.reason:
        yield Text(printable_lines(run.reason))
    if run.diverged_at_steps:
        step = min(run.diverged_at_steps)
        yield Text(f"Since it diverged at step {step:,}, reports count it at random play's score.", "yellow")
    yield progress_line("training", run.steps, run.total_steps, "steps")
    if run.has_rounds:
        yield progress_line("learning", run.updates, run.total_updates, "updates")
    if run.phase == "evaluating":
        yield progress_line("evaluation", run.final_eval_steps, run.eval_steps, "steps")
    yield from _figures(run)
    for warning in run.warnings:
        yield Text(f"Warning: {warning.message}", "yellow")
    yield Text()
    yield from _scores(run, options)
    if run.nodes:
        if len(run.evaluations) < 2:  # The curve's axis leaves a gap of its own.
            yield Text()
        yield _nodes(run)


def _state_line(run: RunView) -> Text:
    parts = [f"{format_duration(run.elapsed_seconds)} {'in all' if run.is_finished else 'so far'}"]
    if run.seconds_left is not None and run.state == "running":
        parts.append(
            f"{format_duration(run.seconds_left)} of {'evaluation' if run.phase == 'evaluating' else 'training'} left"
        )
    if run.checkpoint_step is not None and not run.is_finished:
        parts.append(f"saved at {run.checkpoint_step:,}")
    return Text.assemble(
        (run.state, STYLES[run.state]), f" ({run.phase})" if run.phase else "", f"   {', '.join(parts)}"
    )


def _figures(run: RunView) -> Iterator[Text]:
    rates = {"{} steps/s": run.steps_per_second, "{} updates/s": run.updates_per_second}
    lines: list[list[tuple[str, object]]] = [[("{:,} updates", run.updates)]]
    lines[0] += [(template, format_rate(rate)) for template, rate in rates.items() if rate is not None]
    if row := run.training:
        lines[0].append(("policy lag {:.1f}", row.policy_lag_mean))
        learning = [
            ("phase {}", row.round_phase and printable(row.round_phase)),
            ("loss {:.3g}", row.loss),
            ("epsilon {:.3g}", row.epsilon),
            ("replay ratio {:.2f}", row.replay_ratio),
        ]
        lines.append([*learning, ("training score {:,.1f}", row.mean_return)])
        lines.append([(f"{name} {{:.3g}}", value) for name, value in run.metrics.items()])
        lines.append([(f"{name} {{:.3g}}", getattr(row, name)) for name in SCALARS[:4]])
        lines.append([("dormant_share {:.0%}", row.dormant_share), ("param_norm {:.3g}", row.param_norm)])
        lines[-1].append(("action_shares {}", _commonest_actions(row.action_shares or []) or None))
    for line in lines:
        if figures := [template.format(value) for template, value in line if value is not None]:
            yield Text("   ".join(figures))


def _commonest_actions(shares: list[float]) -> str:
    ranked = sorted(enumerate(shares), key=lambda pair: -pair[1])
    return " ".join(f"{action}:{share:.0%}" for action, share in ranked[:_MOST_ACTIONS] if share)


def _scores(run: RunView, options: ConsoleOptions) -> Iterator[Text]:
    if not run.evaluations:
        yield Text("No evaluation yet.", "dim")
        return
    last = run.evaluations[-1]
    context = describe_normalized(last.human_normalized)
    if baselines := shipped_baselines(run.game):
        context = f" (random play {baselines.random:.1f}, best constant action {baselines.best_constant_action:.1f})"
    elif last.random_return is not None:
        context = f" (random play {last.random_return:,.1f})"
    which = "Final score" if last.final else f"Score at step {last.step:,}"
    yield Text.assemble(f"{which}: ", (f"{last.mean_return:,.1f}{context}", "bold"))
    if len(run.evaluations) > 1:
        points = [(max(point.step, 0), point.mean_return) for point in run.evaluations]
        yield draw_curve(points, run.total_steps, options.max_width, _CURVE_LINES, options.ascii_only)


def _nodes(run: RunView) -> Table:
    table = Table(box=None, pad_edge=False, header_style="dim")
    for title in ("node", "pid", "health", "activity"):
        table.add_column(title, no_wrap=title != "activity")
    for name, node in run.nodes.items():
        quiet = node.silent_seconds >= _QUIET_NODE_SECONDS
        health = Text(f"silent for {format_duration(node.silent_seconds)}", "yellow") if quiet else Text("ok", "green")
        table.add_row(Text(printable(name)), str(node.pid or ""), health, Text(printable(node.activity)))
    return table
