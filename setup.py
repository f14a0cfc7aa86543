"""One distribution holds two packages: `dglgcl`, and `dglgcl_kernels` from kernels/. The rest is in pyproject.toml."""

from setuptools import find_packages, setup

setup(
    packages=find_packages(include=["dglgcl", "dglgcl.*"]) + find_packages("kernels"),
    package_dir={"dglgcl": "dglgcl", "dglgcl_kernels": "kernels/dglgcl_kernels"},
    package_data={
        "dglgcl": ["py.typed", "__init__.pyi"],
        "dglgcl.runs": ["__init__.pyi"],
        "dglgcl.runs.report": ["*.html"],
        "dglgcl_kernels": ["py.typed"],
    },
)
