"""The real receiver, Collector and Jaeger, and a front door to each."""

import datetime
import ipaddress
import json
import os
from contextlib import suppress

import httpx2
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from pramana_exporter.settings import Settings
from pramana_exporter.store import Filter, open_store
from support.servers import ROOT, Server, eventually, free_port, tool

TOKEN = "token-5d41402abc4b2a76"
PROTOCOLS = ["grpc", "http/protobuf"]


def make_certificate(folder):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    name, day = x509.Name.from_rfc4514_string("CN=receiver"), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(
        x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]), False
    )
    (folder / "tls.crt").write_bytes(builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM))
    (folder / "tls.key").write_bytes(
        key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )


class OtlpServer(Server):
    scheme = "http"

    def url(self, protocol="http/protobuf"):
        return f"{self.scheme}://127.0.0.1:{self.ports[PROTOCOLS.index(protocol)]}"

    def sending(self, protocol):
        """An agent's environment."""
        headers = f"Authorization=Bearer%20{TOKEN}"
        return {"PRAMANA_ENDPOINT": self.url(protocol), "PRAMANA_PROTOCOL": protocol, "PRAMANA_HEADERS": headers}

    def settings(self, protocol, folder, **changes):
        given = {name.removeprefix("PRAMANA_").lower(): value for name, value in self.sending(protocol).items()}
        return Settings(store=folder, spool=folder / "spool", **given | changes)


class Receiver(OtlpServer):
    def __init__(self, project, location, *arguments, token=TOKEN):
        self.location, ports = location, [free_port(), free_port()]
        command = ["pramana", "serve", "--grpc", f"127.0.0.1:{ports[0]}", "--http", f"127.0.0.1:{ports[1]}", *arguments]
        env = project.environment({"PRAMANA_STORE": location, "PRAMANA_TOKEN": token})
        super().__init__(command, ports, project.path / f"receiver-{ports[0]}.log", cwd=project.path, env=env)

    def store(self):
        return open_store(self.location, create=True)

    def summaries(self, **wanted):
        with self.store() as store:
            return store.find(Filter(**wanted))

    def status(self, trace_id):
        """As a list shows it, and as a reader of the chain finds it."""
        with self.store() as store:
            summary = store.summary(trace_id)
            return summary and (summary.status, store.trace(trace_id).status)


class Collector(OtlpServer):
    """Runs a shipped configuration, with `extra` YAML merged over it."""

    def __init__(self, project, config, receiver, backend=None, extra=None, token=TOKEN):
        ports = [free_port(), free_port()]
        env = {
            "COLLECTOR_GRPC": f"127.0.0.1:{ports[0]}",
            "COLLECTOR_HTTP": f"127.0.0.1:{ports[1]}",
            "PRAMANA_RECEIVER_GRPC": receiver.url("grpc"),
            "PRAMANA_RECEIVER_HTTP": receiver.url(),
            "PRAMANA_TOKEN": token,
            "BACKEND_ENDPOINT": backend and backend.url("grpc"),
        }
        command = [tool("otelcol"), "--config", ROOT / "collector-config" / config]
        if extra:
            command += ["--config", project.write(f"collector-{ports[0]}.yaml", extra)]
        log = project.path / f"collector-{ports[0]}.log"
        super().__init__(command, ports, log, cwd=project.path, env=project.environment(env))


class Jaeger(OtlpServer):
    def __init__(self, project):
        ports = [free_port() for _ in range(4)]
        grpc, http, query, query_grpc = ({"endpoint": f"127.0.0.1:{port}"} for port in ports)
        config = {
            "receivers": {"otlp": {"protocols": {"grpc": grpc, "http": http}}},
            "exporters": {"jaeger_storage_exporter": {"trace_storage": "kept"}},
            "extensions": {
                "jaeger_storage": {"backends": {"kept": {"memory": {"max_traces": 10_000}}}},
                "jaeger_query": {"storage": {"traces": "kept"}, "http": query, "grpc": query_grpc},
            },
            "service": {
                "extensions": ["jaeger_storage", "jaeger_query"],
                "pipelines": {"traces": {"receivers": ["otlp"], "exporters": ["jaeger_storage_exporter"]}},
                "telemetry": {"metrics": {"level": "none"}},
            },
        }
        command = [tool("jaeger"), "--config", project.write("jaeger.yaml", json.dumps(config))]
        env = project.environment({"OTEL_TRACES_SAMPLER": "always_off"})  # Jaeger traces itself otherwise
        super().__init__(command, ports, project.path / "jaeger.log", cwd=project.path, env=env)

    def spans(self, otel_trace_id, count):
        """An OTel trace's spans, once it has at least `count`."""

        def found():
            with suppress(KeyError, IndexError, TypeError):
                spans = get(f"http://127.0.0.1:{self.ports[2]}/api/traces/{otel_trace_id}").json()["data"][0]["spans"]
                return len(spans) >= count and spans

        return eventually(found, "Jaeger")


def get(url, **options):
    return request("GET", url, **options)


def request(method, url, verify=False, **options):
    return httpx2.request(method, url, verify=verify, trust_env=False, timeout=60, **options)


def among_neighbours(project, *instrumentors):
    """An environment with the OpenTelemetry distro, in which only Pramana's and these instrumentors load."""
    others = {"openai", "sqlite3"} - {*instrumentors}
    return {
        "PATH": f"{tool('neighbours') / 'bin'}{os.pathsep}{project.env['PATH']}",
        "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": ",".join(others),
        **{f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")},
    }
