"""Freezing, killing and watching another process, on any system."""

from contextlib import suppress

import psutil


def freeze(pid):
    psutil.Process(pid).suspend()


def thaw(pid):
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).resume()


def kill(pid):
    with suppress(psutil.NoSuchProcess):
        psutil.Process(pid).kill()


def is_running(pid):
    try:  # in a container, nobody may collect a process that has ended
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
