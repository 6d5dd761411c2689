"""How each recorder is switched on, as its documentation says. Each writes under the working folder only."""

import os
from contextlib import contextmanager, nullcontext
from itertools import count
from uuid import uuid4

_cassettes = count()


class Bare:
    def conversation(self):
        """Around each conversation, from before its client is made."""
        return nullcontext()

    def client(self, client):
        return client

    def run(self, function):
        return function

    def tool(self, function):
        return function

    def read(self, source, function):
        return function

    def flush(self):
        """Return once everything recorded is where it will stay."""


class Pramana(Bare):
    def __init__(self):
        import pramana

        pramana.instrument()
        self.run, self.tool, self._flush = pramana.run, pramana.tool, pramana.flush

    def flush(self):
        assert self._flush()


class PramanaTraced(Pramana):
    """In an application that has a tracer provider, which gets a content-free span for each step."""

    def __init__(self):
        from opentelemetry import trace
        from opentelemetry.sdk.trace import TracerProvider

        trace.set_tracer_provider(TracerProvider())
        super().__init__()


class Vcrpy(Bare):
    def conversation(self):
        import vcr

        return vcr.use_cassette(f"{next(_cassettes)}.json", serializer="json")


class Cassetter(Bare):
    def conversation(self):
        import cassetter

        return cassetter.use_cassette(f"{next(_cassettes)}.yaml", record_mode="once")


class Determs(Bare):
    def client(self, client):
        from determs.openai import wrap, wrap_async
        from determs.storage import FileStorage

        wrapper = wrap_async if type(client).__name__.startswith("Async") else wrap
        return wrapper(client, agent_id="agent", storage=FileStorage("records"))


class PramanaSdk(Bare):
    def __init__(self):
        from pramana.sinks.file import FileSink
        from pramana_proto.v1.event_pb2 import EventKind

        import pramana

        self._sdk, self._sink, self._kinds = pramana, FileSink, EventKind

    @contextmanager
    def conversation(self):
        self._sdk.init(trace_id=str(uuid4()), tenant_id="local", sink=self._sink("events"))
        yield
        self._sdk.shutdown()

    def client(self, client):
        self._sdk.instrument(client)
        return client

    def tool(self, function):
        call, kind, attrs = self._sdk.interceptor.intercepted_call, self._kinds.TOOL_EXEC, {"tool": function.__name__}
        return lambda **given: call(lambda: function(**given), raw_input=given, kind=kind, attrs=attrs)

    def read(self, source, function):
        """It leaves a plain `time.time()` unrecorded, so reads go through its interceptor."""
        call, kind = self._sdk.interceptor.intercepted_call, self._kinds.CLOCK if source == "clock" else self._kinds.RNG
        return lambda: call(function, raw_input=None, kind=kind)


class OpenTelemetry(Bare):
    """The official OpenAI instrumentation with content on. Its spans go to a file, encoded as OTLP would send them."""

    def __init__(self):
        os.environ["OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"] = "span_only"
        from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
        from opentelemetry.instrumentation.genai.openai import OpenAIInstrumentor
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult

        class ToFile(SpanExporter):
            def export(self, spans):
                with open("spans", "ab") as file:
                    file.write(encode_spans(spans).SerializeToString())
                return SpanExportResult.SUCCESS

        provider = TracerProvider()
        provider.add_span_processor(BatchSpanProcessor(ToFile()))
        OpenAIInstrumentor().instrument(tracer_provider=provider)
        self.flush = provider.force_flush


RECORDERS = {
    "bare": Bare,
    "Pramana": Pramana,
    "Pramana, traced": PramanaTraced,
    "vcrpy": Vcrpy,
    "determs": Determs,
    "cassetter": Cassetter,
    "pramana-sdk": PramanaSdk,
    "OTel OpenAI": OpenTelemetry,
}
