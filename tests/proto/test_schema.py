import shutil
import subprocess
import sys
from pathlib import Path

from pramana_proto import attributes
from pramana_proto.v1.record_pb2 import Record

PROTO = Path(__file__).parents[2] / "proto"


def check(folder):
    return subprocess.run([sys.executable, folder / "generate.py", "--check"], capture_output=True, text=True)


def test_the_generated_code_is_current():
    assert check(PROTO).returncode == 0


def test_the_check_notices_a_changed_schema(tmp_path):
    copy = shutil.copytree(PROTO, tmp_path / "proto")
    schema = copy / "pramana_proto/v1/record.proto"
    schema.write_text(schema.read_text().replace("uint64 count = 50;", "uint64 count = 51;"))
    assert "record.proto has changed" in check(copy).stderr


def test_every_attribute_stands_for_a_field_of_its_own():
    fields = list(attributes.FIELDS.values())
    assert len(set(fields)) == len(fields)
    assert set(fields) <= set(Record.DESCRIPTOR.fields_by_name)
