import subprocess
import sys
import zlib

from fewframes.host.compilation_cache import remove_cut_entries
from tests.support import contents

COMPILE = "import jax; [jax.jit(one)(1.0) for one in (jax.lax.sin, jax.lax.cos, jax.lax.exp)]"


def test_only_the_entries_that_were_cut_are_removed(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path))
    subprocess.run([sys.executable, "-c", COMPILE], check=True)
    cut, empty, whole = sorted(tmp_path.glob("*-cache"))
    (foreign := tmp_path / "other-cache").write_bytes(zlib.compress(b"another program's"))
    remove_cut_entries(tmp_path)
    assert {cut, empty, whole, foreign} <= contents(tmp_path).keys()
    cut.write_bytes(cut.read_bytes()[:-1])
    empty.write_bytes(b"")
    remove_cut_entries(tmp_path)
    assert set(tmp_path.glob("*-cache")) == {whole, foreign}
