import json
import re
from hashlib import sha256
from urllib.parse import urlsplit


class Script:
    """The world of one case: it answers from the case's replies, and notes what it was asked."""

    def __init__(self, scene):
        self.scene = scene
        self.clock = scene["now"]
        self.trace = {"results": [], "requests": [], "writes": [], "calls": [], "events": []}
        stored = scene.get("stored", {})
        self._rows = {key: {"value": value, "version": 1} for key, value in stored.items()}
        self._step = -1
        self._patterns = {}
        self._kept = {}

    def begin(self, step):
        for name, pattern in self._patterns.items():
            result = json.dumps(self.trace["results"][-1], separators=(",", ":"))
            self._kept[name] = re.search(pattern, result)[1]
        self._patterns = step.get("keep", {})
        for name, value in self._kept.items():
            step["input"] = json.loads(json.dumps(step["input"]).replace(f"{{{{{name}}}}}", value))
        self._step += 1
        self.clock += step.get("advanceMs", 0)

    def random(self, _length=32):
        return sha256(f"{self.scene['name']}:{self._step}".encode()).digest()

    def observe(self, name, event):
        self.trace["events"].append([name, event])

    def call(self, name, argument):
        self.trace["calls"].append([name, argument])
        return self._next(name).get("value")

    def http(self, method, url, headers, body):
        """Gives `{status, body}` or `{fails}`."""
        request = {"method": method, "url": url, "headers": sorted(headers), "body": body}
        self.trace["requests"].append(request)
        is_rpc = body.startswith('{"jsonrpc"')
        reply = self._next(json.loads(body)["method"] if is_rpc else urlsplit(url).path)
        return reply if "status" in reply else {"fails": reply.get("fails", "unsent")}

    def has_opened_tab(self):
        return any('"tab":' in value for _, _, value, _ in self.trace["writes"])

    def get(self, key):
        self._next("get")
        return self._rows.get(key)

    def swap(self, key, expected_version, value, expires_at):
        self.trace["writes"].append([key, expected_version, value, expires_at])
        self._next("swap")
        if self._rows.get(key, {"version": 0})["version"] != expected_version:
            return False
        self._rows[key] = {"value": value, "version": expected_version + 1}
        return True

    def _next(self, key):
        replies = self.scene.get("replies", {}).get(key, [{}])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        if reply.get("throws"):
            raise RuntimeError("scripted")
        return reply
