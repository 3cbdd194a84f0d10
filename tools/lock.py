"""Print the installed version of every package that entleak and its tests need."""

from importlib.metadata import requires, version

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

needed: set[tuple[str, str]] = set()
unread = [("entleak", "test")]
while unread:
    package, extra = unread.pop()
    for requirement in map(Requirement, requires(package) or []):
        if requirement.marker is None or requirement.marker.evaluate({"extra": extra}):
            found = {
                (str(canonicalize_name(requirement.name)), one) for one in ["", *requirement.extras]
            }
            unread += found - needed
            needed |= found

print(
    "# The versions that the tests passed with, on Linux and Python 3.11. Written by `make lock`."
)
# conda-forge lifts sympy's bound on mpmath, so pip could not honour the version installed there.
for package in sorted({package for package, _ in needed} - {"mpmath"}):
    print(f"{package}=={version(package).split('+')[0]}")
