"""How a frozen daemon is ended on Windows, where a socket does not name its peer's process.

The daemon joins a job object that is named after its port. The name lasts only as long as the
daemon does, so unlike a process id in a file, it never comes to mean another program.
"""

import ctypes
import sys
from ctypes.wintypes import HANDLE

assert sys.platform == "win32"

_THIS_PROCESS = HANDLE(-1)
_JOB_OBJECT_TERMINATE = 8

_kernel = ctypes.WinDLL("kernel32")
_kernel.CreateJobObjectW.restype = _kernel.OpenJobObjectW.restype = HANDLE


def join_job(port: int) -> None:
    """A sandbox may refuse. `end_job` then says that it could not."""
    job = HANDLE(_kernel.CreateJobObjectW(None, _name(port)))
    if job and not _kernel.AssignProcessToJobObject(job, _THIS_PROCESS):
        _kernel.CloseHandle(job)


def end_job(port: int) -> bool:
    if not (job := HANDLE(_kernel.OpenJobObjectW(_JOB_OBJECT_TERMINATE, False, _name(port)))):
        return False
    try:
        return bool(_kernel.TerminateJobObject(job, 1))
    finally:
        _kernel.CloseHandle(job)


def _name(port: int) -> str:
    return f"byheart-daemon-{port}"
