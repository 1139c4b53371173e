"""Which memory comes before and after each one in its session, in the order of insertion."""

import numpy as np

from byheart.search.arrays import Array, Rows, with_room

NONE = -1


class Order:
    """Links the first rows of memories. Those without a session form one chain."""

    def __init__(self, heads: Rows, sessions: Array, sequences: Array) -> None:
        heads = heads[sequences[heads].argsort(kind="stable")]
        heads = heads[sessions[heads].argsort(kind="stable")]
        session = sessions[heads]
        ends_chain = np.ones(len(heads), bool)
        ends_chain[:-1] = session[:-1] != session[1:]
        linked = (~ends_chain).nonzero()[0]
        # The last item is never a row's, so that NONE leads to NONE.
        self.previous = np.full(len(sessions) + 1, NONE, np.intp)
        self.next = np.full(len(sessions) + 1, NONE, np.intp)
        self.previous[heads[linked + 1]] = heads[linked]
        self.next[heads[linked]] = heads[linked + 1]
        self._size = len(sessions)
        lasts = zip(session[ends_chain].tolist(), heads[ends_chain].tolist(), strict=True)
        self._last: dict[int, int] = dict(lasts)

    def grow(self, size: int) -> None:
        if size >= len(self.next):
            self.previous = with_room(self.previous, self._size, size + 1)
            self.next = with_room(self.next, self._size, size + 1)
            self.previous[self._size :] = self.next[self._size :] = NONE
        self._size = size

    def around(self, heads: Rows, before: int, after: int) -> Rows:
        """A column for each head, from `before` memories earlier to `after` later, or NONE."""
        steps = [heads]
        for _ in range(before):
            steps.insert(0, self.previous[steps[0]])
        for _ in range(after):
            steps.append(self.next[steps[-1]])
        return np.array(steps)

    def append(self, row: int, session: int, sequences: Array) -> bool:
        """Returns False if the row does not belong at the end of its chain."""
        last = self._last.get(session, NONE)
        if last != NONE and sequences[last] > sequences[row]:
            return False
        self._join(last, row, session)
        self._last[session] = row
        return True

    def replace(self, old: int, new: int, session: int) -> None:
        self._join(int(self.previous[old]), new, session)
        self._join(new, int(self.next[old]), session)

    def remove(self, row: int, session: int) -> None:
        self._join(int(self.previous[row]), int(self.next[row]), session)

    def _join(self, before: int, after: int, session: int) -> None:
        if before != NONE:
            self.next[before] = after
        if after != NONE:
            self.previous[after] = before
        else:
            self._last[session] = before
