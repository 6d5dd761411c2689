"""AWS's own runtime client, against a stand-in for the service."""

import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANDLER = """
    import pramana
    look_up = pramana.tool(lambda order: order.lower())

    def handle(event, context):
        return look_up(event["order"]), context.aws_request_id
"""


class Runtime(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.server.responses:
            self.server.frozen.set()
            self.server.ended.wait(60)
            return
        self.send_response(200)
        self.send_header("Lambda-Runtime-Aws-Request-Id", "request-1")
        self.send_header("Lambda-Runtime-Deadline-Ms", "4000000000000")
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", 14)
        self.end_headers()
        self.wfile.write(b'{"order": "A"}')

    def do_POST(self):
        self.server.responses.append(self.rfile.read(int(self.headers["content-length"])))
        self.send_response(202)
        self.end_headers()


def test_an_invocation_is_delivered_before_the_process_is_frozen(project, needs):
    needs("awslambdaric")
    project.write("function.py", HANDLER)
    with ThreadingHTTPServer(("127.0.0.1", 0), Runtime) as service:
        service.responses, service.frozen, service.ended = [], threading.Event(), threading.Event()
        threading.Thread(target=service.serve_forever, args=(0.02,), daemon=True).start()
        env = {"AWS_LAMBDA_RUNTIME_API": f"127.0.0.1:{service.server_port}", "PRAMANA_RUNS": "function:handle"}
        with project.start(
            "opentelemetry-instrument", "python", "-m", "awslambdaric", "function.handle", env=env
        ) as it:
            was_frozen = service.frozen.wait(60)
            it.kill()
        service.ended.set()
        service.shutdown()
    assert (was_frozen, service.responses) == (True, [b'["a", "request-1"]'])
    shutil.rmtree(project.path / ".pramana" / "spool")  # as the function's disk goes
    assert project.replay("last", "--entry", "function:handle").verdicts == ["exact"]
