"""Requests that are JSON, but not JSON-RPC."""


def test_a_malformed_request_is_refused_and_a_malformed_notification_ignored(connect):
    client = connect()
    client.call("status")
    for sent, answered in [(7, 7), ("a", "a"), (1.5, None), (True, None), (None, None)]:
        client.send({"id": sent, "method": "ping", "params": {} if answered is None else 3})
        answer = client.receive()
        assert (answer["id"], answer["error"]["code"]) == (answered, -32600)
    client.send({"method": "notifications/progress", "params": 3})
    client.send({"id": None, "method": "notifications/initialized"})
    client.send({"id": "last", "method": "ping"})
    assert client.receive() == {"jsonrpc": "2.0", "id": "last", "result": {}}
