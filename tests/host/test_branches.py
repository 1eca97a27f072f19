import pytest

from fewframes.config.errors import InputError
from fewframes.host.branches import Branch
from fewframes.host.devices import check_precision
from fewframes.host.xla import xla_flags


def taken(platform):
    return {branch for branch in Branch if branch.is_taken(platform)}


@pytest.mark.parametrize(
    ("named", "forced"), [("", set()), ("donation, vmap", {Branch.DONATION, Branch.VMAP}), ("all", set(Branch))]
)
def test_a_cpu_takes_only_the_branches_that_are_named(named, forced, monkeypatch):
    monkeypatch.setenv("FEWFRAMES_BRANCHES", named)
    assert (taken("cpu"), taken("gpu")) == (forced, set(Branch))
    assert taken("tpu") == set(Branch) - {Branch.DETERMINISTIC} | forced
    assert ("deterministic_ops=true" in xla_flags(True, "cpu")) == (Branch.DETERMINISTIC in forced)
    assert "deterministic_ops" not in xla_flags(False, "gpu")


def test_a_misspelled_branch_is_refused_rather_than_left_untested(monkeypatch):
    monkeypatch.setenv("FEWFRAMES_BRANCHES", "donate")
    with pytest.raises(InputError, match="donation"):
        taken("cpu")


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_bfloat16_is_only_for_a_tpu(platform):
    for precision, where in (("bfloat16", "tpu"), ("high", platform), ("highest", platform)):
        check_precision(precision, where)
    with pytest.raises(InputError, match="needs a TPU"):
        check_precision("bfloat16", platform)
