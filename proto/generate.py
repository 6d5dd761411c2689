"""Regenerate the Python code for every `.proto` file here. With `--check`, only say whether it is current."""

import re
import sys
import tempfile
from pathlib import Path

from google.protobuf import descriptor_pb2
from grpc_tools import protoc

ROOT = Path(__file__).parent
# Without protoc's own version gate, the code runs on every protobuf release that we declare.
VERSION_GATE = re.compile(
    r"from google.protobuf import runtime_version.*?\n|_runtime_version.Validate.*?\n\)\n"
    r"|# Protobuf Python Version.*?\n",
    re.DOTALL,
)


def run_protoc(*arguments: str) -> None:
    if protoc.main(["protoc", f"-I{ROOT}", *arguments]):
        sys.exit("protoc failed")


def is_current(source: Path) -> bool:
    """Compare descriptors, not text, so that the answer does not depend on the version of protoc."""
    with tempfile.TemporaryDirectory() as folder:
        run_protoc(f"--descriptor_set_out={folder}/set", str(source))
        wanted = descriptor_pb2.FileDescriptorSet.FromString(Path(folder, "set").read_bytes()).file[0]
    for message in wanted.message_type:
        for field in message.field:
            field.ClearField("json_name")
    module = ".".join(source.relative_to(ROOT).with_suffix("").parts) + "_pb2"
    generated = __import__(module, fromlist=["DESCRIPTOR"]).DESCRIPTOR.serialized_pb
    return bool(descriptor_pb2.FileDescriptorProto.FromString(generated) == wanted)


def generate(source: Path) -> None:
    run_protoc(f"--python_out={ROOT}", f"--pyi_out={ROOT}", str(source))
    code = source.with_name(f"{source.stem}_pb2.py")
    code.write_text(VERSION_GATE.sub("", code.read_text()))


if __name__ == "__main__":
    for schema in sorted(ROOT.rglob("*.proto")):
        if "--check" not in sys.argv:
            generate(schema)
        elif not is_current(schema):
            sys.exit(f"{schema.name} has changed: run python proto/generate.py")
