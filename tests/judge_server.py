"""A stand-in for an OpenAI-compatible server, on loopback.

    with JudgeServer(lambda request: "yes" if "dog" in request.post["caption"] else "no") as server:
        Judge(server.url, MODEL)

The function returns the model's words, or a `completion`, an `error` or HANG. `requests` has all
that came.
"""

import base64
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

MODEL = "stand-in"
HANG = object()


@dataclass
class Request:
    path: str
    headers: dict
    body: dict

    def _parts(self, kind):
        for message in self.body["messages"]:
            content = message["content"]
            parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
            yield from (part[kind] for part in parts if part["type"] == kind)

    @property
    def text(self):
        return "\n\n".join(self._parts("text"))

    @property
    def picture(self):
        urls = [part["url"] for part in self._parts("image_url")]
        return base64.b64decode(urls[0].partition(",")[2]) if urls else None

    @property
    def post(self):
        """The post's texts, by name."""
        return json.loads(self.text.split("\n")[-3].removeprefix("Post: "))

    @property
    def question(self):
        return self.text.split("\n")[-1].rpartition(" Answer ")[0]


@dataclass
class Response:
    status: int
    body: dict | str
    headers: dict = field(default_factory=dict)


def completion(content, finish="stop", prompt_tokens=None, **message):
    message = {"role": "assistant", "content": content, **message}
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    body = {"id": "1", "object": "chat.completion", "created": 0, "model": MODEL}
    usage = {"usage": {"prompt_tokens": prompt_tokens}} if prompt_tokens else {}
    return Response(200, body | {"choices": choices} | usage)


def error(status, message="", **more):
    """It asks for the next try at once, which keeps tests quick."""
    return Response(status, {"error": {"message": message, **more}}, {"retry-after-ms": "1"})


class JudgeServer:
    def __init__(self, answer=lambda request: "no"):
        self.answer, self.requests, self._closing = answer, [], threading.Event()
        respond = self._respond

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["content-length"])))
                headers = {name.lower(): value for name, value in self.headers.items()}
                if response := respond(Request(self.path, headers, body)):
                    is_text = isinstance(response.body, str)
                    data = (response.body if is_text else json.dumps(response.body)).encode()
                    kind = "text/html" if is_text else "application/json"
                    self.send_response(response.status)
                    sizes = {"content-type": kind, "content-length": len(data)}
                    for name, value in (sizes | response.headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(data)

            def log_message(self, *_):
                pass

        class Server(ThreadingHTTPServer):
            request_queue_size = 128

        self._http = Server(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()

    def _respond(self, request):
        self.requests.append(request)
        if request.path != "/v1/chat/completions":
            return Response(404, "404 page not found")
        response = self.answer(request)
        if response is HANG:
            self._closing.wait()
            return None
        if isinstance(response, str):
            response = completion(response)
        if isinstance(response.body, dict) and "choices" in response.body:
            tokens = len(request.text) // 4 + (300 if request.picture else 0)
            response.body.setdefault("usage", {"prompt_tokens": tokens, "completion_tokens": 2})
        return response

    def close(self):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()
