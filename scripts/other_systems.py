"""Runs this checkout on Windows under Wine, or on Arm under QEMU, from Debian on x86-64.

    python scripts/other_systems.py windows                  the main job (`main_job.py`)
    python scripts/other_systems.py arm
    python scripts/other_systems.py windows -m pytest ...    anything else, in that Python

It needs micromamba, uv, and Debian's wine, wine64, binutils-mingw-w64-x86-64 and
qemu-user-static. The rest is installed on first use into `.systems/`, or BYHEART_SYSTEMS.
"""

import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "requirements.lock"
SYSTEMS = Path(os.environ.get("BYHEART_SYSTEMS") or ROOT / ".systems").resolve()
MODELS = Path(os.environ.get("BYHEART_MODELS") or ROOT / ".models").resolve()
VERSION = "{}.{}".format(*sys.version_info)
"""The same as here, so that bytecode can be compiled without emulation."""
STEP_SECONDS = 300


def run(*command: object, env: dict[str, str] | None = None) -> None:
    words = list(map(str, command))
    subprocess.run(words, env=env, check=True, timeout=STEP_SECONDS, stdin=subprocess.DEVNULL)


def install_python(prefix: Path, platform: str, *more: str) -> None:
    options = ("--yes", "--quiet", "--channel", "conda-forge", "--platform", platform)
    run("micromamba", "create", *options, "--prefix", prefix, f"python={VERSION}", *more)


def install_wheels(site: Path, platform: str, *wanted: object) -> None:
    options = ("--quiet", "--python", sys.executable, "--python-platform", platform)
    run("uv", "pip", "install", *options, "--target", site, "--constraint", LOCK, *wanted)
    (site / "byheart.pth").write_text(os.path.relpath(ROOT / "src", site))


class Windows:
    """Windows's own builds of Python and of every wheel, on Wine."""

    def __init__(self, home: str) -> None:
        self.folder = SYSTEMS / "windows"
        self._prefix = self.folder / "python"
        piped = 'exec wine "$@" > >(cat) 2>&1'  # Python on Wine cannot start with a file as output
        self.python = ["bash", "-c", piped, "wine", str(self._prefix / "python.exe")]
        runtime = ("ucrtbase", "msvcp140", "vcruntime140", "vcruntime140_1")  # Wine's lack parts
        folders = (self._prefix, self._prefix / "Library/bin", self._prefix / "Scripts")
        self.variables = {
            "HOME": home,
            "BYHEART_MODELS": f"Z:{MODELS}",
            "WINEPREFIX": str(self.folder / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"{','.join(runtime)}=n,b;mscoree,mshtml,winemenubuilder.exe=d",
            "WINEPATH": ";".join(f"Z:{folder}".replace("/", "\\") for folder in folders),
        }

    def install(self, env: dict[str, str]) -> None:
        install_python(self._prefix, "win-64")
        (self._prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # its queries fail on Wine
        site = self._prefix / "Lib/site-packages"
        install_wheels(site, "x86_64-pc-windows-msvc", "--requirement", LOCK, "distlib")
        run("wine", "winecfg", "-v", "win10", env=env)
        # Wheels written in Rust take random numbers from a library that Wine 8 lacks.
        exports = self.folder / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        library = self.folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
        run("x86_64-w64-mingw32-ld", "--shared", "-e", "0", exports, "-o", library)
        make_program = (  # byheart.exe, as pip makes it
            "import distlib.scripts, sysconfig;"
            "maker = distlib.scripts.ScriptMaker(None, sysconfig.get_path('scripts'));"
            "maker.make('byheart = byheart.__main__:main')"
        )
        run(*self.python, "-c", make_program, env=env)

    def stop(self, env: dict[str, str]) -> None:
        """End every process of this Wine folder. It fails if there is none."""
        subprocess.run(["wineserver", "--kill"], env=env, check=False, timeout=STEP_SECONDS)


class Arm:
    """Linux's builds for aarch64, on an emulated Neoverse N1."""

    def __init__(self, home: str) -> None:
        self.folder = SYSTEMS / "arm"
        self._prefix = self.folder / "python"
        self.python = [str(self._prefix / "bin/emulated-python")]
        self.variables = {"HOME": home, "BYHEART_MODELS": str(MODELS)}

    def install(self, env: dict[str, str]) -> None:
        install_python(self._prefix, "linux-aarch64", "sysroot_linux-aarch64")
        library = self._prefix / f"lib/python{VERSION}"
        wanted = ("--requirement", ROOT / "pyproject.toml")
        install_wheels(library / "site-packages", "aarch64-manylinux_2_28", *wanted)
        run(sys.executable, "-m", "compileall", "-qq", "-j0", "-x", "/tests?/|lib2to3", library)
        root = self._prefix / "aarch64-conda-linux-gnu/sysroot"
        (root / "proc").mkdir(exist_ok=True)
        (root / "proc/cpuinfo").write_text(  # ONNX Runtime crashes on that of an x86 processor
            "".join(
                f"processor\t: {core}\nFeatures\t: fp asimd fphp asimdhp asimdrdm asimddp\n"
                "CPU implementer\t: 0x41\nCPU architecture: 8\nCPU variant\t: 0x3\n"
                "CPU part\t: 0xd0c\nCPU revision\t: 1\n\n"
                for core in range(os.cpu_count() or 1)
            )
        )
        # `-0` makes this script `sys.executable`, so that the daemon is emulated too.
        script = self.python[0]
        emulator = ["qemu-aarch64-static", "-cpu", "neoverse-n1", "-L", str(root), "-0", script]
        start = shlex.join([*emulator, str(self._prefix / f"bin/python{VERSION}")])
        programs = {"emulated-python": start, "byheart": f"{shlex.quote(script)} -m byheart"}
        for name, line in programs.items():
            (self._prefix / "bin" / name).write_text(f'#!/bin/sh\nexec {line} "$@"\n')
            (self._prefix / "bin" / name).chmod(0o755)

    def stop(self, env: dict[str, str]) -> None:
        """The emulator has no process of its own."""


def main(name: str = "", *arguments: str) -> int:
    if name not in ("windows", "arm"):
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as home:
        system = Windows(home) if name == "windows" else Arm(home)
        env = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", **system.variables}
        stamp = system.folder / "installed.txt"
        wanted = hashlib.sha256(LOCK.read_bytes() + bytes(ROOT) + VERSION.encode()).hexdigest()
        try:
            if not stamp.exists() or stamp.read_text() != wanted:
                if system.folder.exists():
                    shutil.rmtree(system.folder)
                system.install(env)
                stamp.write_text(wanted)
            command = [*system.python, *(arguments or [str(ROOT / "scripts/main_job.py")])]
            return subprocess.run(command, env=env, cwd=ROOT, check=False).returncode
        finally:
            system.stop(env)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
