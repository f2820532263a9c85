"""cogmatch health"""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.support import run_cogmatch, start_host


def test_the_exit_status_shows_whether_the_server_is_running(tmp_path):
    with start_host(tmp_path, "factory-commons") as host:
        port = host.address.rpartition(":")[2]
        process = run_cogmatch("health", cwd=tmp_path, env={"COGAME_HOST": "0.0.0.0", "COGAME_PORT": port})
        assert process.stdout + process.stderr == ""
    stderr = run_cogmatch("health", "--port", port, cwd=tmp_path, status=1).stderr
    assert stderr.startswith(f"error: GET /healthz on 127.0.0.1:{port} failed: ")
    assert "refused" in stderr


def test_an_unhealthy_servers_response_is_printed(tmp_path):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 503 Service Unavailable\r\n\r\nthe disk is full\n")

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        stderr = run_cogmatch("health", "--port", server.server_port, cwd=tmp_path, status=1).stderr
    assert stderr.endswith("returned HTTP 503: the disk is full\n")
