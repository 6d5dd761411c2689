"""Builds the verifier as one file: a zip of its sources that Python runs. The same sources give the same bytes.

Usage: python proto/build_verifier.py [dist/pramana-verify.pyz]
"""

import sys
import zipfile
from hashlib import sha256
from importlib import import_module, metadata
from pathlib import Path

# rfc8785 is small and pure Python, so it goes in, and an auditor need not install it.
PACKAGES = ("pramana_proto", "rfc8785")
MAIN = """\
import sys

if sys.version_info < (3, 11):
    sys.exit("pramana-verify: it needs Python 3.11 or newer")
try:
    from pramana_proto.verify import main
except ModuleNotFoundError as error:
    sys.exit(f"pramana-verify: {error}: pip install protobuf cryptography zstandard")
sys.exit(main())
"""


def contents() -> dict[str, bytes]:
    """Only the modules that the verifier imports."""
    import_module("pramana_proto.verify")
    files = {"__main__.py": MAIN.encode(), "LICENSE": (Path(__file__).parents[1] / "LICENSE").read_bytes()}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in PACKAGES:
            source = Path(str(module.__file__))
            files[name.replace(".", "/") + ("/__init__.py" if source.stem == "__init__" else ".py")] = (
                source.read_bytes()
            )
    [licence] = [file for file in metadata.files("rfc8785") or () if file.name == "LICENSE"]
    return files | {"rfc8785/LICENSE": licence.read_binary()}


def build(target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with target.open("wb") as file:
        file.write(b"#!/usr/bin/env python3\n")
        with zipfile.ZipFile(file, "w") as archive:
            for name, data in sorted(contents().items()):
                member = zipfile.ZipInfo(name)
                member.external_attr = 0o644 << 16
                archive.writestr(member, data)
    target.chmod(0o755)
    print(f"{sha256(target.read_bytes()).hexdigest()}  {target}")


if __name__ == "__main__":
    build(Path(sys.argv[1] if len(sys.argv) > 1 else "dist/pramana-verify.pyz"))
