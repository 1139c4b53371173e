"""Reading the answers that come as text."""

import re


def saved(agent, content, **more):
    return re.match(r"created (m_\w+)", agent("remember", content=content, **more))[1]


def hits(agent, **arguments):
    return re.findall(r"^m_\w+", agent("recall", **arguments), re.M)


def ids(items):
    return [item["id"] for item in items]
