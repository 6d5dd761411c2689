"""The `pramana-verify` command. It parses with the standard library, which the one-file verifier can count on."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from pramana_proto.errors import PramanaError, UsageError
from pramana_proto.keys import read_public_keys
from pramana_proto.text import one_line
from pramana_proto.timestamps import read_authorities
from pramana_proto.verify.files import verify
from pramana_proto.verify.findings import Findings, Trust
from pramana_proto.verify.report import in_json, in_words

_WIDTH = 1000


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see --help)")


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = _parser().parse_args(arguments)
        valid = _report(options)
        sys.stdout.flush()
        return 0 if valid else 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit complains
        return 1
    except PramanaError as error:
        message, code = str(error), error.exit_code
    except OSError as error:
        message, code = f"{error.filename or options.path}: {error.strerror or error}", UsageError.exit_code
    except MemoryError:
        message, code = f"{options.path}: there is not enough memory to verify it", 1
    print(f"pramana-verify: {one_line(message, _WIDTH)}", file=sys.stderr)
    return code


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="pramana-verify",
        description="Check Pramana evidence, offline.",
        epilog="Exit codes: 0 valid; 1 not valid; 2 usage; 6 the format is too new.",
    )
    add = parser.add_argument
    add("path", type=Path, help="a bundle, a checkpoint, a decision record, or a folder of .json evidence")
    add("--pubkey", action="append", default=[], help="a key to trust: NAME.pub, a key set or raw hex; may repeat")
    add("--tsa-cert", action="append", default=[], type=Path, help="demand a timestamp under this root certificate")
    add("--artifact", choices=("run", "comparison", "checkpoint", "decision"), help="fail on any other type")
    add("--json", action="store_true", help="print the findings as JSON")
    return parser


def _report(options: argparse.Namespace) -> bool:
    trust = Trust(read_public_keys(options.pubkey), read_authorities(options.tsa_cert))
    folder = options.path.is_dir()
    paths = (
        [path for path in sorted(options.path.iterdir()) if path.suffix.lower() == ".json"]
        if folder
        else [options.path]
    )
    if not paths:
        raise UsageError(f"the folder {options.path} holds no .json file")
    failed = 0
    for index, path in enumerate(paths):
        found = _verify(path, trust, options.artifact)
        failed += not found.valid
        if options.json:
            sys.stdout.write(",\n" if index else '{"files": [\n' if folder else "")
            sys.stdout.writelines(in_json(str(path), found))
        else:
            sys.stdout.writelines(one_line(line, _WIDTH) + "\n" for line in in_words(str(path), found))
    if options.json:
        print(f'\n], "valid": {"false" if failed else "true"}}}' if folder else "")
    elif folder:
        print(f"FAILED: {failed} of {len(paths)} files" if failed else f"OK: all {len(paths)} files")
    return not failed


def _verify(path: Path, trust: Trust, artifact: str | None) -> Findings:
    with path.open("rb") as file:
        found = verify(file, trust)
    if found.valid and artifact not in (None, found.artifact):
        return Findings(found.format, found.artifact, f"it is a {found.artifact}, not a {artifact}")
    return found
