"""`make demo`: record, show, replay, compare and prove, against a scripted model. It works in `.demo/`."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import scripted_model

FOLDER = Path(".demo").absolute()
ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("PRAMANA_", "OPENAI_", "MODEL"))
}
ENVIRONMENT["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def say(text: str) -> None:
    print(f"\n# {text}", flush=True)


def run(command: str, expect: int = 0, **variables: str) -> None:
    print(f"$ {command}", flush=True)
    code = subprocess.run(shlex.split(command), cwd=FOLDER, env=ENVIRONMENT | variables, check=False).returncode
    if code != expect:
        sys.exit(f"the demo expected exit code {expect}, and got {code}")


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    agent = Path(shutil.copy(Path(__file__).with_name("agent.py"), FOLDER))
    source = agent.read_text()
    online = {"OPENAI_BASE_URL": scripted_model.start(), "OPENAI_API_KEY": "scripted-model-key"}

    say("Record three runs. The model is a scripted one on loopback; all else is real.")
    for question in ("Where is my order?", "Order A-1003 has a dent.", "Order A-1001 came with a scratch."):
        run(f'opentelemetry-instrument python agent.py "{question}"', **online)
    run("pramana trace list")

    say("Show every decision of the last one.")
    run("pramana trace show last")

    say("Replay it: offline, with no API key, and with no refund paid.")
    run("pramana replay last -- python agent.py")

    say("Edit the agent so that it passes amounts in cents. The replay shows what moved.")
    agent.write_text(source.replace("parse_int=Decimal", "parse_int=lambda text: Decimal(text) * 100"))
    run("pramana replay last -- python agent.py", expect=1)
    agent.write_text(source)

    say("Try another model on all three: one real finding, one change of wording, and one case of noise.")
    run("pramana model-diff --all --model next-model --fail-on behavioural -- python agent.py", expect=5, **online)

    say("Export signed evidence, and verify it with only the public key.")
    run("pramana keys init --out shop")
    run("pramana export last --key shop.key --out refund.bundle")
    run("pramana-verify refund.bundle --pubkey shop.pub")

    say("Change one byte, and it fails.")
    bundle = bytearray((FOLDER / "refund.bundle").read_bytes())
    bundle[len(bundle) // 3] ^= 1
    (FOLDER / "altered.bundle").write_bytes(bundle)
    run("pramana-verify altered.bundle --pubkey shop.pub", expect=1)

    say(f"To browse all this: cd .demo && {os.path.relpath(Path(sys.executable).with_name('pramana'), FOLDER)} ui")


if __name__ == "__main__":
    main()
