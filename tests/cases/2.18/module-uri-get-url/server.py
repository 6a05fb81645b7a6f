"""Serves HTTP, HTTPS and a Unix socket on this machine, and prints their ports. It is its own proxy."""

import base64
import contextlib
import email
import gzip
import hashlib
import json
import os
import select
import socket
import socketserver
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CONTENT = b"payload\n"
ECHOED = ("authorization", "cookie", "content-type", "x-token", "cache-control", "user-agent", "proxy-authorization")
stop = threading.Event()


def md5(*parts: str) -> str:
    return hashlib.md5(":".join(parts).encode()).hexdigest()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, format: str, *args: object) -> None:
        pass

    def reply(self, status: int, body: bytes = b"", **headers: str) -> None:
        self.send_response(status)
        for name, value in {"content_length": str(len(body)), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def echo(self, body: bytes) -> None:
        seen: dict[str, object] = {name: self.headers[name] for name in ECHOED if name in self.headers}
        seen |= {"method": self.command, "proxied": self.path.startswith("http:"), "body": body.decode()}
        if self.headers.get_content_type() == "multipart/form-data":
            form = email.message_from_bytes(f"Content-Type: {seen.pop('content-type')}\r\n\r\n".encode() + body)
            seen["body"] = [
                [part.get_param("name", header="content-disposition"), part.get_filename(), part.get_content_type()]
                + [repr(part.get_payload(decode=True))]
                for part in list(form.walk())[1:]
            ]
        self.reply(200, json.dumps(seen).encode(), content_type="application/json")

    def has_digest(self) -> bool:
        scheme, _, rest = self.headers.get("authorization", "").partition(" ")
        if scheme != "Digest":
            return False
        sent = urllib.request.parse_keqv_list(urllib.request.parse_http_list(rest))
        proof = md5(md5("me", "lab", "s3cr3t"), "n1", sent["nc"], sent["cnonce"], "auth", md5("GET", "/digest"))
        return sent["response"] == proof

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        login = "Basic " + base64.b64encode(b"me:s3cr3t").decode()
        match self.path.rsplit("/", 1)[1]:
            case "file" if "if-modified-since" in self.headers:
                self.reply(304)
            case "file":
                self.reply(200, CONTENT, content_type="text/plain")
            case "named":
                self.reply(200, CONTENT, content_disposition='attachment; filename="../given.txt"')
            case "sums":
                self.reply(200, f"00  other\n{hashlib.sha256(CONTENT).hexdigest()} *./file\n".encode())
            case "packed":
                self.reply(200, gzip.compress(CONTENT, mtime=0), content_encoding="gzip")
            case "chunked":
                self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n2\r\nbc\r\n0\r\n\r\n")
            case "unframed":
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\nto the end")
                self.close_connection = True
            case "302" | "307" as status:
                self.reply(int(status), location="sub/../echo", set_cookie="visit=1; Path=/")
            case "basic" if self.headers["authorization"] != login:
                self.reply(401, www_authenticate='Basic realm="lab"')
            case "digest" if not self.has_digest():
                self.reply(401, www_authenticate='Digest realm="lab", nonce="n1", qop="auth"')
            case "basic" | "digest":
                self.reply(200, b"welcome")
            case "echo":
                self.echo(body)
            case "stop":
                self.reply(200)
                stop.set()
            case _:
                self.reply(404, b'{"error": "nothing here"}', content_type="application/problem+json")

    do_HEAD = do_POST = do_PUT = do_DELETE = do_GET

    def do_CONNECT(self) -> None:
        with socket.create_connection(("127.0.0.1", secure.server_port)) as far, contextlib.suppress(OSError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {self.connection: far, far: self.connection}
            while data := (ready := select.select(list(other), [], [])[0][0]).recv(65536):
                other[ready].sendall(data)
        self.close_connection = True


plain = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
secure = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
mutual = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
for server, demand in ((secure, ssl.CERT_NONE), (mutual, ssl.CERT_REQUIRED)):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain("cert.pem", "key.pem")
    context.load_verify_locations("cert.pem")
    context.verify_mode = demand
    server.socket = context.wrap_socket(server.socket, server_side=True)
local = socketserver.ThreadingUnixStreamServer("socket", Handler)

print(plain.server_port, secure.server_port, mutual.server_port, flush=True)
if os.fork() == 0:
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for each in (plain, secure, mutual, local):
        threading.Thread(target=each.serve_forever, daemon=True).start()
    stop.wait(600)
os._exit(0)
