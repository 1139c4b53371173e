import pytest

import byheart


@pytest.fixture
def configured(home, memory, clock):
    """Opens the same store, on the same clock, with these settings."""
    clients = []

    def start(**settings):
        clients.append(byheart.open(**settings))
        clients[-1]._app.engine.clock = clock
        return clients[-1]

    yield start
    for client in clients:
        client.close()


@pytest.fixture
def main(memory):
    return memory.call("get_or_create_project_session").id
