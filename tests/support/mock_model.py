"""A scripted model on loopback. It speaks three vendors' streams, and keeps what it was sent."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from uuid import uuid4


class MockModel(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests = []
        """The text of each request that offered tools, which leaves out titles and the like."""
        self.calls = []
        """The (tool, input) to answer each such request with. After the last, it gives `answer`."""
        self.answer = "Done with all of that."
        self.on_request = lambda: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *details):
        self.shutdown()
        self.server_close()

    def next_call(self, request):
        if request.get("tools"):
            self.requests.append(json.dumps(request, ensure_ascii=False))
            self.on_request()
            if self.calls:
                return self.calls.pop(0)
        return None, None


def _anthropic(tool, given, answer):
    block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": answer}
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{uuid4().hex}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(given)}
    usage = {"usage": {"input_tokens": 10, "output_tokens": 10}}
    message = {"type": "message", "role": "assistant", "model": "mock", "content": [], **usage}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "id": f"msg_{uuid4().hex}"}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, **usage},
        {"type": "message_stop"},
    ]


def _openai(tool, given, answer):
    content = [{"type": "output_text", "text": answer}]
    item = {"type": "message", "role": "assistant", "content": content}
    if tool:
        namespace, _, name = tool.rpartition(".")
        call = {"call_id": uuid4().hex, "name": name, "arguments": json.dumps(given)}
        item = {"type": "function_call", **call, **({"namespace": namespace} if namespace else {})}
    return [
        {"type": "response.output_item.done", "item": item},
        {"type": "response.completed", "response": {"id": uuid4().hex}},
    ]


def _google(tool, given, answer):
    part = {"functionCall": {"name": tool, "args": given}} if tool else {"text": answer}
    return [
        {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
    ]


_STREAMS = {"messages": _anthropic, "responses": _openai, "streamGenerateContent": _google}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        method = self.path.partition("?")[0].replace(":", "/").rpartition("/")[2]
        if method not in _STREAMS:
            self.send_error(404)
            return
        events = _STREAMS[method](*self.server.next_call(json.loads(body)), self.server.answer)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if "type" in event else ""
            self.wfile.write(f"{name}data: {json.dumps(event)}\n\n".encode())

    def log_message(self, *details):
        pass
