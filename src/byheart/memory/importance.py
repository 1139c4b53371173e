"""How much a memory matters before anyone has used it."""

from byheart.records import Memory

_BY_TYPE = {
    "Decision": 0.30,
    "Error": 0.25,
    "Learning": 0.25,
    "Discovery": 0.20,
    "Pattern": 0.20,
    "Task": 0.15,
    "Context": 0.10,
    "Conversation": 0.10,
}
_OTHERWISE = 0.05


def base_importance(memory: Memory) -> float:
    if memory.importance is not None:
        return memory.importance
    return _BY_TYPE.get(memory.type, _OTHERWISE)
