"""Prints what the copy of fewframes that has that family makes of it, and of a Q-learning run."""

import json
import sys

from fewframes.config.catalog import Catalog
from fewframes.config.env_spec import builtin_spec
from fewframes.config.errors import InputError
from fewframes.config.resolve import resolve
from fewframes.config.settings import Settings, with_later_settings
from fewframes.host.cost import network_cost
from fewframes.host.footprint import estimate_footprint
from fewframes.runs.run_config import RunConfig


def is_refused(algorithm, catalog=None, **changes):
    try:
        resolve(algorithm, "catch", overrides=changes, catalog=catalog)
    except InputError:
        return True
    return False


def config_of(settings):
    return RunConfig.parse(settings.model_dump() | {"plugins": []})


dqn, spec = resolve("dqn", "catch"), builtin_spec("catch", 3)
new = resolve("imitation", "catch", overrides={"return_steps": "4", "discount": "0.5"})
definition, plugin = config_of(new).series_definition, Catalog([sys.argv[1]])
observed = {
    "dqn": {"recorded": dqn.model_dump(), "series_key": config_of(dqn).series_key},
    "recorded": new.model_dump(),
    "reopens": config_of(new).settings == new == Settings.model_validate_json(new.model_dump_json()),
    "definition": definition,
    "completed_definition": with_later_settings(definition),
    "unmet_needs": [new.unmet_needs(), Settings.of_series(definition).unmet_needs()],
    "horizon_steps": new.horizon_steps,
    "weights": network_cost(new, spec).weights,
    "is_smaller": estimate_footprint(new, spec) < estimate_footprint(dqn, spec),
    "refused": {
        "its setting for dqn": is_refused("dqn", return_steps=4),
        "dqn's setting for it": is_refused("imitation", n_step=4),
        "a plugin's loss": is_refused("with-loss", plugin),
        "a plugin's row": is_refused("with-settings", plugin),
    },
    "has_jax": "jax" in sys.modules,
}
print(json.dumps(observed))
