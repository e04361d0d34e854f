"""uvicorn's HTTP, with a limit on what comes before the body. Its own keeps any amount of headers."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

_LARGEST_HEAD = 256 * 1024


class BoundedHttp(HttpToolsProtocol):
    # The bytes received since the parser last handed anything on.
    _held = 0

    def data_received(self, data: bytes) -> None:
        while data and not self.transport.is_closing():
            if not (room := _LARGEST_HEAD - self._held):
                self.send_400_response(f"The URL and headers are larger than {_LARGEST_HEAD >> 10} KiB.")
                return
            part, data = data[:room], data[room:]
            self._held += len(part)
            super().data_received(part)

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
