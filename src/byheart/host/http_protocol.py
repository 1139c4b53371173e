"""uvicorn's quick parser, with the limit on headers that it lacks."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

HEAD_BYTES = 64_000


class LimitedProtocol(HttpToolsProtocol):
    """Headers are gathered in memory before any credentials are looked at."""

    _gathered = 0

    def data_received(self, data: bytes) -> None:
        self._gathered += len(data)
        super().data_received(data)
        if self._gathered > HEAD_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are past the limit of 64 KB.")

    def on_headers_complete(self) -> None:
        self._gathered = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._gathered = 0
        super().on_body(body)
