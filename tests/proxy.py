"""A loopback TCP proxy that delays, discards or drops the traffic between a client and a test's server."""

import asyncio
import contextlib
import ssl
import subprocess
import threading
from urllib.parse import urlsplit


class FaultyProxy:
    """Forwards to the port of `server_url`. Set the attributes at any time. Use it in a `with` block."""

    def __init__(self, server_url, tls_context=None):
        self.delay_seconds = 0.0
        self.discards_uploads = False
        self.discards_downloads = False
        self.refuses_connections = False
        self._server_port, self._tls_context = urlsplit(server_url).port, tls_context
        self._writers = set()
        self._started = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve_connections()))

    def __enter__(self):
        self._thread.start()
        self._started.wait()
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    def route_url(self, url):
        """Return the HTTP `url` with the proxy in place of its server."""
        scheme = "https" if self._tls_context else "http"
        return urlsplit(url)._replace(scheme=scheme, netloc=f"127.0.0.1:{self._port}").geturl()

    def drop_connections(self):
        asyncio.run_coroutine_threadsafe(self._abort_connections(), self._loop).result()

    async def _abort_connections(self):
        for writer in self._writers:
            writer.transport.abort()

    async def _serve_connections(self):
        self._loop, self._stopping = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._handle_client, "127.0.0.1", 0, ssl=self._tls_context)
        self._port = server.sockets[0].getsockname()[1]
        self._started.set()
        await self._stopping.wait()
        server.close()
        await self._abort_connections()

    async def _handle_client(self, client_reader, client_writer):
        with contextlib.closing(client_writer), contextlib.suppress(OSError):
            if self.refuses_connections:
                return
            server_reader, server_writer = await asyncio.open_connection("127.0.0.1", self._server_port)
            self._writers |= {client_writer, server_writer}
            with contextlib.closing(server_writer):
                await asyncio.gather(
                    self._forward_bytes(client_reader, server_writer, lambda: self.discards_uploads),
                    self._forward_bytes(server_reader, client_writer, lambda: self.discards_downloads),
                )

    async def _forward_bytes(self, reader, writer, should_discard):
        has_gap = False  # A stream cannot continue past lost bytes, and its close is lost too.
        while data := await reader.read(65536):
            has_gap = has_gap or should_discard()
            if not has_gap:
                await asyncio.sleep(self.delay_seconds)
                writer.write(data)
        if not has_gap:
            writer.close()


def create_tls_context(directory):
    """Return a server context with a new self-signed certificate."""
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    key, certificate = directory / "key.pem", directory / "certificate.pem"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    return context
