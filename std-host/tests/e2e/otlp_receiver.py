"""A collector that decodes with the official OpenTelemetry protocol package.

It prints its port, and adds a line of JSON to FOLDER/records for each log record. While
FOLDER/down exists it answers 503, and while FOLDER/picky does it rejects what it is sent.
"""

import json
import sys
from collections.abc import Iterable, Iterator
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import (
    ExportLogsServiceRequest,
    ExportLogsServiceResponse,
)
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.logs.v1.logs_pb2 import SeverityNumber

FOLDER = Path(sys.argv[1])


def plain(value: AnyValue) -> object:
    return getattr(value, str(value.WhichOneof("value")))


def table(attributes: Iterable[KeyValue]) -> dict[str, object]:
    return {attribute.key: plain(attribute.value) for attribute in attributes}


def records(request: ExportLogsServiceRequest) -> Iterator[dict[str, object]]:
    for resource in request.resource_logs:
        for scope in resource.scope_logs:
            for record in scope.log_records:
                yield {
                    "resource": table(resource.resource.attributes),
                    "scope": scope.scope.name,
                    "time": record.time_unix_nano,
                    "observed": record.observed_time_unix_nano,
                    "severity": SeverityNumber.Name(record.severity_number),
                    "severity_text": record.severity_text,
                    "body": plain(record.body),
                    **table(record.attributes),
                }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        received = list(records(ExportLogsServiceRequest.FromString(body)))
        response = ExportLogsServiceResponse()
        if (FOLDER / "down").exists():
            self.answer(503, b"")
            return
        if (FOLDER / "picky").exists():
            response.partial_success.rejected_log_records = len(received)
            response.partial_success.error_message = "over quota"
        else:
            headers = {name.lower(): value for name, value in self.headers.items()}
            with (FOLDER / "records").open("a") as file:
                for record in received:
                    line = {"path": self.path, "headers": headers, **record}
                    print(json.dumps(line), file=file)
        self.answer(200, response.SerializeToString())

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Only errors are worth a line."""

    def answer(self, status: int, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "application/x-protobuf")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Handler)
    print(server.server_port, flush=True)
    server.serve_forever()
