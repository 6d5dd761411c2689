from pramana_proto.framing import Prefixes
from pramana_proto.v1.record_pb2 import Entries


def test_joining_gives_the_bytes_that_protobuf_writes():
    values = [b"x" * size for size in (*range(5000), 16_383, 16_384, 1 << 21)]
    assert Prefixes(Entries.ENTRIES_FIELD_NUMBER).join(values) == Entries(entries=values).SerializeToString()
