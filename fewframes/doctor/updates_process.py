"""The process that makes the real updates. It reads Cases, and prints as JSON their numbers or what went wrong."""

import json
import os
import sys
from typing import Any

from fewframes.doctor.update_cases import Cases
from fewframes.host.lifetime import die_with_parent


def _answer(cases: Cases) -> dict[str, Any]:
    try:
        from fewframes.doctor.real_updates import measure  # A JAX that cannot be loaded is a finding too.

        return {"measured": {case.name: measure(case, is_reference=cases.is_reference) for case in cases.cases}}
    except Exception as error:
        return {"error": f"{type(error).__name__}: {error}".partition("\n")[0]}


if __name__ == "__main__":
    die_with_parent(os.getppid())
    print(json.dumps(_answer(Cases.model_validate_json(sys.stdin.read()))))
