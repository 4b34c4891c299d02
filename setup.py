"""No environment marker can tell musl from glibc, so what has no wheel for musl is left out here."""

import sysconfig

from setuptools import setup
from setuptools.command.egg_info import egg_info

GLIBC_ONLY = ("ml-dtypes", "pocl-binary-distribution", "ziglang")


class Metadata(egg_info):
    def run(self) -> None:
        if "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or ""):
            kept = [each for each in self.distribution.install_requires if not each.startswith(GLIBC_ONLY)]
            self.distribution.install_requires = self.distribution.metadata.install_requires = kept
        super().run()


setup(cmdclass={"egg_info": Metadata})
