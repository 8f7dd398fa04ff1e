"""A scripted OpenAI-compatible server on 127.0.0.1 that counts what it serves.

    with OpenAIServer(lambda body: "billing", faults=["429", "reset"]) as server:
        ...  # call openai/<any name> at server.url
        assert spent.tokens == server.tokens

A token is four bytes of text, and each message costs three more. Answers are cut at the request's output limit.
"""

import json
import random
import socket
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BILLED_FAULTS = ("reset", "hang", "cut", "empty", "no_usage", "abort")
"""After these the work is counted although the client learns little or nothing. A status such as "429" is free."""
TRANSIENT_FAULTS = ("429", "500", "503", "reset", "cut", "empty", "no_usage")


def count_tokens(text):
    return -(-len(text.encode()) // 4)


def random_faults(share, kinds=TRANSIENT_FAULTS, seed=0):
    """An endless `faults` in which this share of the requests fail."""
    rng = random.Random(seed)
    while True:
        yield rng.choice(kinds) if rng.random() < share else None


class Refusal(Exception):
    """Raise it from `answer` to send an error status."""

    def __init__(self, status, message):
        self.status, self.message = status, message


class OpenAIServer:
    """
    Args:
        answer: Gives the reply's text for a request's JSON body, or a list of tool calls as (name, arguments).
        faults: One for each request in turn: None, an HTTP status, or one of `BILLED_FAULTS`.
        key, models, context: Requests with another key, another model or more tokens are refused.
        reasoning_tokens: Hidden thinking that each reply spends first.
        cached_tokens: How much of each input is reported as read from the cache.

    Attributes:
        requests, headers: Of every request, refused ones too.
        served: `{model, input_tokens, output_tokens}` for every request that was worked on.
        most_in_flight: The most requests that were open at once.
    """

    def __init__(
        self,
        answer=lambda body: "ok",
        *,
        faults=(),
        key=None,
        models=None,
        context=None,
        delay=0.0,
        retry_after=0,
        reasoning_tokens=0,
        cached_tokens=0,
        port=0,
    ):
        self.answer, self.faults, self.key, self.models, self.context = answer, iter(faults), key, models, context
        self.delay, self.retry_after = delay, retry_after
        self.reasoning_tokens, self.cached_tokens = reasoning_tokens, cached_tokens
        self.requests, self.headers, self.served = [], [], []
        self.in_flight = self.most_in_flight = 0
        self.lock, self.closed = threading.Lock(), threading.Event()
        self._http = _Server(("127.0.0.1", port), _Handler)
        self._http.script = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()

    @property
    def input_tokens(self):
        return sum(call["input_tokens"] for call in self.served)

    @property
    def output_tokens(self):
        return sum(call["output_tokens"] for call in self.served)

    @property
    def tokens(self):
        return self.input_tokens + self.output_tokens

    def usd(self, input_price, output_price):
        """The bill at these prices per million tokens."""
        return (self.input_tokens * input_price + self.output_tokens * output_price) / 1e6

    def complete(self, body, authorization, fault):
        read = sum(3 + count_tokens(str(message.get("content"))) for message in body["messages"])
        read += count_tokens(json.dumps(body["tools"])) if "tools" in body else 0
        limit = body.get("max_completion_tokens") or body.get("max_tokens") or 4096
        if self.key and authorization != f"Bearer {self.key}":
            raise Refusal(401, f"Incorrect API key provided: {authorization.removeprefix('Bearer ')}")
        if self.models and body["model"] not in self.models:
            raise Refusal(404, f"The model `{body['model']}` does not exist.")
        if self.context and read + limit > self.context:
            raise Refusal(400, f"This model's maximum context length is {self.context} tokens.")
        if fault and fault not in BILLED_FAULTS:
            raise Refusal(int(fault), "A scripted failure.")
        made = [call["id"] for message in body["messages"] for call in message.get("tool_calls", ())]
        if made != [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]:
            raise Refusal(400, "Each tool call must be followed by its result.")
        time.sleep(self.delay)
        whole = "" if fault == "empty" else self.answer(body)
        calls = None if isinstance(whole, str) else [_tool_call(len(made) + n, *call) for n, call in enumerate(whole)]
        whole = json.dumps(whole) if calls else whole
        thinking = min(limit, self.reasoning_tokens)
        text = whole.encode()[: 4 * (limit - thinking)].decode(errors="ignore")
        written = thinking + count_tokens(text)
        self.served.append({"model": body["model"], "input_tokens": read, "output_tokens": written})
        finish = "abort" if fault == "abort" else "stop" if text == whole else "length"
        message = {"role": "assistant", "content": text}
        if calls:
            message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
        usage = {
            "prompt_tokens": read,
            "completion_tokens": written,
            "total_tokens": read + written,
            "prompt_tokens_details": {"cached_tokens": min(read, self.cached_tokens)},
            "completion_tokens_details": {"reasoning_tokens": thinking},
        }
        return {
            "id": f"chatcmpl-{len(self.served)}",
            "object": "chat.completion",
            "created": 0,
            "model": body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            **({} if fault == "no_usage" else {"usage": usage}),
        }


def _tool_call(number, name, arguments):
    written = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return {"id": f"call_{number}", "type": "function", "function": {"name": name, "arguments": written}}


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        try:
            super().handle()
        except ConnectionError:  # the client was cancelled or killed
            self.close_connection = True

    def do_POST(self):
        script, length = self.server.script, int(self.headers["Content-Length"])
        data = self.rfile.read(length)
        if script.closed.is_set() or len(data) < length:
            return self._reset()
        if not self.path.partition("?")[0].endswith("/v1/chat/completions"):
            return self._send(404, {"error": {"message": "Not Found"}})
        body = json.loads(data)
        with script.lock:
            script.requests.append(body)
            script.headers.append(dict(self.headers))
            fault = next(script.faults, None)
            script.in_flight += 1
            script.most_in_flight = max(script.most_in_flight, script.in_flight)
        try:
            status, reply = 200, script.complete(body, self.headers.get("Authorization", ""), fault)
        except Refusal as refusal:
            status, reply, fault = refusal.status, {"error": {"message": refusal.message, "type": "error"}}, None
        finally:
            with script.lock:
                script.in_flight -= 1
        if fault == "hang":
            script.closed.wait()
        return self._reset() if fault in ("reset", "hang") else self._send(status, reply, cut=fault == "cut")

    def _send(self, status, reply, cut=False):
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        if status == 429:
            self.send_header("Retry-After", str(self.server.script.retry_after))
        self.end_headers()
        self.wfile.write(data[: len(data) // 2] if cut else data)
        self.close_connection = cut

    def _reset(self):
        self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.connection.close()
        self.close_connection = True

    def log_message(self, *_):
        pass
