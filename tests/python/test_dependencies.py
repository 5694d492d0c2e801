"""`install_deps.py`, against a folder of wheels that the test writes."""

import os
import subprocess
import sys
import zipfile

import pytest

from conftest import PRELUDE, ROOT


@pytest.fixture
def install(home, tmp_path):
    def wheel(name, source, requires=(), tag="py3-none-any"):
        with zipfile.ZipFile(tmp_path / f"{name}-1.0-{tag}.whl", "w") as archive:
            metadata = [f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0", *requires]
            archive.writestr(f"{name}.py", source)
            archive.writestr(f"{name}-1.0.dist-info/METADATA", "\nRequires-Dist: ".join(metadata))
            archive.writestr(
                f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true"
            )
            archive.writestr(f"{name}-1.0.dist-info/RECORD", "")

    wheel(
        "greeter",
        "from shouter import shout",
        ["pydantic<3", "shouter; extra == 'loud'", "speedy; sys_platform != 'wasi'"],
    )
    wheel("shouter", "shout = str.upper")
    wheel("speedy", "", tag="cp314-cp314-manylinux2014_x86_64")
    folder = home.plugins / "plugin"

    def run():
        return subprocess.run(
            [sys.executable, ROOT / "sdk/python/install_deps.py", "server.py", "site-packages"],
            cwd=folder,
            env={**os.environ, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(tmp_path)},
            capture_output=True,
            text=True,
        )

    return run


def test_script_metadata_installs_what_the_runtime_lacks(home, install):
    home.write(
        "plugin/server.py",
        '# /// script\n# dependencies = ["mcp[cli]>=1", "greeter[loud]"]\n# ///\n'
        f"{PRELUDE}import greeter\nmcp.add_tool(lambda: greeter.shout('hi'), 'greet')",
    )
    assert install().returncode == 0
    installed = (home.plugins / "plugin/site-packages").glob("*.py")
    assert sorted(path.stem for path in installed) == ["greeter", "shouter"]
    assert home.serve().text("greet") == "HI"


def test_nothing_is_created_when_the_runtime_has_it_all(home, install):
    home.write("plugin/server.py", PRELUDE)
    home.write("plugin/requirements.txt", "# pinned\nFastMCP==2.0\npython_dotenv  # settings\n")
    assert install().returncode == 0
    assert not (home.plugins / "plugin/site-packages").exists()


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("speedy", "native code"),
        ("shouter==1.0 --hash=sha256:" + "0" * 64, "HASHES"),
        ("-e .", "not accepted"),
        ("shouter @ file:///shouter", "not accepted"),
        ("shouter-1.0.tar.gz", "not accepted"),
    ],
)
def test_only_pure_wheels_from_the_index_are_installed(home, install, line, reason):
    home.write("plugin/server.py", PRELUDE)
    home.write("plugin/requirements.txt", line)
    done = install()
    assert done.returncode == 1
    assert reason in done.stderr
    assert not (home.plugins / "plugin/site-packages").exists()
