"""Reads what the dashboard's pages need before the first of them asks."""

import logging

from byheart.errors import ByheartError
from byheart.host.host import Host
from byheart.lifecycle.population import population
from byheart.memory.context import Caller, Context
from byheart.memory.tagging import tag_counts

log = logging.getLogger(__name__)


def warm_pages(host: Host) -> None:
    try:
        context = Context(engine := host.engine(), Caller(host.settings.owner))
        for space in context.every_space():
            for read in (tag_counts, population):
                engine.backlog.give_way()
                read(context, [space])
    except ByheartError as error:  # the page that needs it meets the same, and shows it
        log.info("The dashboard was not prepared: %s", error)
