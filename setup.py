"""Builds the Python package's libraries with configure and make."""

import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


def configure_options() -> list[str]:
    has_mpi = "MPICC" in os.environ or shutil.which("mpicc")
    return [
        f"PYTHON_INCLUDE={sysconfig.get_path('include')}",
        f"CFLAGS={os.environ.get('CFLAGS', '-O2')}",
        "--with-mpi" if has_mpi else "--without-mpi",
        "--without-hdf5",
        "--without-fortran",
        *shlex.split(os.environ.get("LIBTOPK_CONFIGURE", "")),
    ]


class BuildWithMake(build_ext):  # type: ignore[misc]
    def run(self) -> None:
        package = Path(self.get_ext_fullpath("libtopk._native")).parent
        package.mkdir(parents=True, exist_ok=True)
        self.run_command("egg_info")
        # In a copy, since the checkout may be configured in another way.
        with tempfile.TemporaryDirectory() as folder:
            for name in self.get_finalized_command("egg_info").filelist.files:
                if not Path(name).is_absolute():
                    Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(name, Path(folder, name))
            jobs = len(os.sched_getaffinity(0))
            for command in (
                ["sh", "autogen.sh"],
                ["./configure", "--quiet", *configure_options()],
                ["make", f"-j{min(jobs, 16)}", "python-libraries"],
            ):
                subprocess.run(command, cwd=folder, check=True)
            for earlier in package.glob("*.so"):
                earlier.unlink()
            for library in Path(folder, "src/python").glob("*.so"):
                shutil.copy(library, package)


setup(
    version=".".join(
        re.findall(
            r"#define TOPK_VERSION_\w+ (\d+)", Path("src/include/topk.h").read_text()
        )
    ),
    ext_modules=[Extension("libtopk._native", [], py_limited_api=True)],
    cmdclass={"build_ext": BuildWithMake},
    options={"bdist_wheel": {"py_limited_api": "cp310"}},
)
