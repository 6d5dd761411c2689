"""Python loads this at start-up in a replay. If the replay cannot be set up, the program must not run."""

import os
import sys

try:
    from pramana_replayer.child.driver import attach

    if "PRAMANA_FORK_SERVER" in os.environ:
        from pramana_replayer.preloading.fork_server import serve

        attach(serve())
    else:
        attach()
except BaseException as error:
    # A helper that the agent starts may be another Python, which was not recorded either.
    if not (isinstance(error, ImportError) and os.environ.get("PRAMANA_PARENT")):
        print(
            f"pramana: cannot replay in {sys.executable}: {type(error).__name__}: {error}", file=sys.stderr, flush=True
        )
        os._exit(1)
