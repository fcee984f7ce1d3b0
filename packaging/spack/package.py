# A recipe for Spack 1.0 or later. As it stands, it takes the tarball from the current folder.
# A packager must fill in `homepage`, the tarball's `url` and its `sha256`, and then remove
# `manual_download`.

import os
from typing import List

from spack_repo.builtin.build_systems.autotools import AutotoolsPackage

from spack.package import depends_on, license, requires, variant, version


class Mpirr(AutotoolsPackage):
    """Records the order of an MPI job's messages, and replays the job in that order."""

    url = f"file://{os.getcwd()}/mpirr-2.0.0.tar.gz"
    manual_download = True

    license("MIT")

    version("2.0.0")

    variant("otf2", default=False, description="Export timelines as OTF2")
    variant("gdb", default=False, description="Bring a gdb for mpirr debug")

    depends_on("c", type="build")
    depends_on("cxx", type="build")  # libstdc++ demangles names
    depends_on("pkgconfig", type="build")
    depends_on("elfutils")
    depends_on("jansson")
    depends_on("libarchive")
    depends_on("libunwind", type=("build", "link", "run"))
    depends_on("lz4+pic libs=static")
    depends_on("mpi")
    depends_on("openssl")
    depends_on("xxhash@0.8:", type="build")
    depends_on("zlib-api")
    depends_on("zydis@4", when="target=x86_64:", type=("build", "link", "run"))
    depends_on("otf2@3:", when="+otf2")
    depends_on("gdb@12:+python", when="+gdb", type="run")
    depends_on("check", type="test")
    depends_on("python@3.10:", type="test")
    depends_on("py-pytest", type="test")
    depends_on("py-pytest-xdist", type="test")

    requires("platform=linux")

    def configure_args(self) -> List[str]:
        return [f"--with-mpi={self.spec['mpi'].mpicc}", *self.with_or_without("otf2")]
