"""The web app on a free port, on a thread of the test's own process."""

from contextlib import contextmanager

import httpx2
from starlette.routing import Route

from byheart.app import App
from byheart.daemon.host import Host
from byheart.daemon.http import in_background
from byheart.web.app import all_routes
from byheart.web.mcp import McpEndpoint
from support.front_doors import PATIENCE_SECONDS


class Client(httpx2.Client):
    def __init__(self, url, secret=None):
        headers = {"Authorization": f"Bearer {secret}"} if secret else {}
        plain = {"trust_env": False, "verify": False}  # loading certificates takes long
        super().__init__(base_url=url, headers=headers, timeout=PATIENCE_SECONDS, **plain)

    def ask(self, operation, /, **arguments):
        return self.post(f"/api/v1/{operation}", json=arguments)

    def call(self, operation, /, **arguments):
        """The result of a call that must succeed."""
        response = self.ask(operation, **arguments)
        assert response.status_code == 200, response.text
        return response.json()


class Site:
    def __init__(self, server):
        self.url = server.url
        self.link = server.link
        self.app = server.app
        self.host = Host(self.app)
        self.clients = []

    @property
    def engine(self):
        return self.host.app.engine

    def token(self, name, *projects, owner=None, may_write=True):
        """The secret of a new named token. `projects` are names, made if they are new."""
        with self.app.call(self.app.local_caller()) as context:
            tokens = context.services.logins.tokens
            return tokens.create(
                context, name, owner=owner, projects=projects, may_write=may_write
            )[0]

    def store_url(self, secret):
        return self.url.replace("://", f"://{secret}@")

    def client(self, secret=None):
        self.clients.append(Client(self.url, secret))
        return self.clients[-1]

    def sign_in(self, **offer):
        """A client with a session: by default the operator's, from a fresh link."""
        offer = offer or {"code": self.link().partition("code=")[2]}
        response = self.client().post("/auth/login", json=offer)
        assert response.status_code == 200, response.text
        return self.client(response.json()["session"])


@contextmanager
def serving():
    """With the settings of the environment as it is now, and no scheduler."""
    with in_background(App(everyone=True)) as server:
        site = Site(server)
        try:
            yield site
        finally:
            for client in site.clients:
                client.close()


def every_route():
    """The method and path of each route that the app has."""
    routes = [McpEndpoint().route, *all_routes()]
    return [
        (method, route.path if isinstance(route, Route) else f"{route.path}/index.html")
        for route in routes
        for method in getattr(route, "methods", {"GET"}) - {"HEAD"}
    ]
