import psutil
import pytest

from fewframes.host.machine import cgroup_limits, memory_limit, processor_generation


@pytest.mark.parametrize(
    ("groups", "files"),
    [
        ("0::/job/step", {"job/cpu.max": "250000 100000", "job/memory.max": "4096", "job/step/memory.max": "max"}),
        (
            "4:memory:/job\n3:cpu,cpuacct:/job",
            {
                "memory/job/memory.limit_in_bytes": "4096",
                "cpu,cpuacct/job/cpu.cfs_quota_us": "250000",
                "cpu,cpuacct/job/cpu.cfs_period_us": "100000",
                "cpu,cpuacct/cpu.cfs_quota_us": "-1",
                "cpu,cpuacct/cpu.cfs_period_us": "100000",
            },
        ),
    ],
    ids=["version 2", "version 1"],
)
def test_a_containers_limits_are_found(tmp_path, groups, files):
    for name, text in {"proc/self/cgroup": groups, **{f"sys/fs/cgroup/{key}": files[key] for key in files}}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert cgroup_limits(tmp_path) == ([3], [4096])
    assert memory_limit(tmp_path).size_bytes == 4096


@pytest.mark.parametrize(
    ("variables", "mebibytes"),
    [({"MEM_PER_NODE": "30"}, 30), ({"MEM_PER_CPU": "20", "CPUS_ON_NODE": "3"}, 60), ({"MEM_PER_NODE": "0"}, None)],
)
def test_a_slurm_jobs_memory_is_found_without_a_control_group(tmp_path, monkeypatch, variables, mebibytes):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory_limit(tmp_path).size_bytes == (mebibytes * 2**20 if mebibytes else psutil.virtual_memory().total)


@pytest.mark.parametrize(
    ("cpuinfo", "generation"),
    [
        ("cpu family\t: 25\nmodel\t\t: 1\nmodel name\t: AMD EPYC\n", "cpu family 25, model 1"),
        ("cpu family\t: 25\nmodel\t\t: 17\nmodel name\t: AMD EPYC\n", "cpu family 25, model 17"),
        ("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n\nCPU part\t: 0xd05\n", "CPU implementer 0x41, CPU part 0xd0c"),
    ],
)
def test_processors_of_one_name_are_told_apart(tmp_path, cpuinfo, generation):
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(cpuinfo)
    assert processor_generation(tmp_path) == generation
