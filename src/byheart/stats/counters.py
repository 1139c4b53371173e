"""Request counts and latencies since the process started, by operation and by session."""

import math
import threading
from collections import defaultdict
from dataclasses import dataclass, replace


@dataclass(slots=True)
class Count:
    requests: int = 0
    errors: int = 0
    seconds: float = 0
    fastest: float = math.inf
    slowest: float = 0

    def add(self, seconds: float, failed: bool) -> None:
        self.requests += 1
        self.errors += failed
        self.seconds += seconds
        self.fastest = min(self.fastest, seconds)
        self.slowest = max(self.slowest, seconds)

    @property
    def average_ms(self) -> float:
        return round(1000 * self.seconds / (self.requests or 1), 3)


class Counters:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._operations: dict[str, Count] = defaultdict(Count)
        self._sessions: dict[str, Count] = defaultdict(Count)

    def add(self, operation: str, session_key: str | None, seconds: float, failed: bool) -> None:
        with self._lock:
            self._operations[operation].add(seconds, failed)
            if session_key:
                self._sessions[session_key].add(seconds, failed)

    def of_operations(self) -> dict[str, Count]:
        with self._lock:
            return {name: replace(count) for name, count in self._operations.items()}

    def of_session(self, key: str) -> Count:
        with self._lock:
            return replace(self._sessions.get(key, Count()))
