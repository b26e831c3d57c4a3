"""An OTLP receiver, over HTTP and gRPC, that decodes requests with OpenTelemetry's own protobuf types."""

import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import grpc
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as messages
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as service


def plain(value):
    kind = value.WhichOneof("value")
    return (
        [plain(each) for each in value.array_value.values] if kind == "array_value" else getattr(value, kind)
    )


def attributes(owner):
    return {each.key: plain(each.value) for each in owner.attributes}


class Collector(service.TraceServiceServicer):
    def __init__(self):
        self.requests, self.headers = [], {}

    def __enter__(self):
        collector = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = self.rfile.read(int(self.headers["content-length"]))
                assert self.path == "/v1/traces"
                collector.headers = self.headers
                collector.requests.append(messages.ExportTraceServiceRequest.FromString(body))
                self.send_response(200)
                self.send_header("content-length", "0")
                self.end_headers()

            def log_message(self, *_):
                pass

        self._http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=self._http.serve_forever, args=[0.05], daemon=True).start()
        self.url, self._grpc = f"http://127.0.0.1:{self._http.server_port}", None
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        if self._grpc:
            self._grpc.stop(0).wait()

    def grpc_url(self):
        self._grpc = grpc.server(ThreadPoolExecutor(2))
        service.add_TraceServiceServicer_to_server(self, self._grpc)
        port = self._grpc.add_insecure_port("127.0.0.1:0")
        self._grpc.start()
        return f"http://127.0.0.1:{port}"

    def Export(self, request, _):
        self.requests.append(request)
        return messages.ExportTraceServiceResponse()

    def spans(self, name=""):
        return [
            SimpleNamespace(
                raw=span,
                trace=span.trace_id.hex(),
                id=span.span_id,
                parent=span.parent_span_id,
                failed=span.status.code == span.status.STATUS_CODE_ERROR,
                tags=attributes(span),
                resource=attributes(batch.resource),
            )
            for request in self.requests
            for batch in request.resource_spans
            for scope in batch.scope_spans
            for span in scope.spans
            if span.name.startswith(name)
        ]
