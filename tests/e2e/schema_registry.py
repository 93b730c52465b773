"""A small schema registry on loopback, after Confluent's REST documentation. It checks no compatibility."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"


def failure(code, message):
    return int(str(code)[:3]), {"error_code": code, "message": message}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        registry = self.server.registry
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        registry.requests.append(f"{self.command} {self.path}")
        registry.answering.wait()
        login = registry.login and "Basic " + base64.b64encode(registry.login.encode()).decode()
        if registry.outage:
            status, answer = registry.outage
        elif login and self.headers.get("Authorization") != login:
            status, answer = failure(401, "Unauthorized")
        elif body and self.headers.get("Content-Type") != MEDIA_TYPE:
            status, answer = failure(415, "Unsupported Media Type")
        else:
            words = [unquote(word) for word in urlsplit(self.path).path.split("/")[1:]]
            subject = parse_qs(urlsplit(self.path).query).get("subject", [None])[0]
            status, answer = registry.answer(self.command, words, body and json.loads(body), subject)
        data = json.dumps(answer).encode()
        head = f"HTTP/1.1 {status} \r\nContent-Type: {MEDIA_TYPE}\r\nContent-Length: {len(data)}\r\n\r\n"
        self.wfile.write(head.encode() + data)

    do_POST = do_GET


class Registry:
    def __init__(self, certificate=None):
        self.schemas = {}  # By id.
        self.subjects = {}  # The ids of each one's versions.
        self.contexts = {}  # By name, such as ".eu": a Registry with ids and subjects of its own.
        self.strict = False  # With a subject, an id is found only under it.
        self.requests = []
        self.login = None  # "user:password"
        self.outage = None  # The status and body of every answer.
        self.frozen = False  # Every new schema is incompatible.
        self.answering = threading.Event()
        self.answering.set()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.registry = self
        self._server.handle_error = lambda *_: None
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, subject, schema, **more):
        """`schema` is JSON data, or bytes for its very text. `more`: references, schemaType. Returns the id."""
        entry = {"schema": schema.decode() if isinstance(schema, bytes) else json.dumps(schema), **more}
        number = next((n for n, known in self.schemas.items() if known == entry), 300 + len(self.schemas))
        self.schemas[number] = entry
        if number not in self.subjects.setdefault(subject, []):
            self.subjects[subject].append(number)
        return number

    def _version(self, subject, version):
        number = self.subjects[subject][version - 1]
        return 200, {"subject": subject, "version": version, "id": number, **self.schemas[number]}

    def _schema(self, number, subject):
        """Confluent's order: under the subject in the default context, then in the others, then the id alone."""
        for name, context in {"": self, **self.contexts}.items():
            if number in context.subjects.get(subject, []):
                return 200, {"subject": f":{name}:{subject}" if name else subject, **context.schemas[number]}
        found = not (subject and self.strict) and self.schemas.get(number)
        return (200, found) if found else failure(40403, "Schema not found")

    def answer(self, method, words, body, under=None):
        match method, words:
            case "GET", ["schemas", "ids", number]:
                return self._schema(int(number), under)
            case _, ["subjects", subject, *rest] if subject.startswith(":."):
                _, name, subject = subject.split(":", 2)
                status, answer = self.contexts[name].answer(method, ["subjects", subject, *rest], body)
                return status, answer | {"subject": f":{name}:{subject}"}
            case "POST", ["subjects", subject, "versions"]:
                if self.frozen:
                    return failure(409, "Schema being registered is incompatible with an earlier schema")
                return 200, {"id": self.add(subject, body["schema"].encode())}
            case _, ["subjects", subject, *_] if subject not in self.subjects:
                return failure(40401, "Subject not found")
            case "GET", ["subjects", subject, "versions", version]:
                count = len(self.subjects[subject])
                version = count if version == "latest" else int(version)
                return self._version(subject, version) if 1 <= version <= count else failure(40402, "Version not found")
            case "POST", ["subjects", subject]:
                for version, number in enumerate(self.subjects[subject], 1):
                    if self.schemas[number]["schema"] == body["schema"]:
                        return self._version(subject, version)
                return failure(40403, "Schema not found")
        return failure(404, "HTTP 404 Not Found")

    def close(self):
        self.answering.set()
        self._server.shutdown()
        self._server.server_close()
