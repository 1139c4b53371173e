"""Runs this checkout on Windows under Wine, or on Arm under QEMU, from Debian on x86-64.

    python scripts/other_systems.py windows                  the main job (`main_job.py`)
    python scripts/other_systems.py arm
    python scripts/other_systems.py windows test ...         the tests; the rest goes to pytest
    python scripts/other_systems.py arm -m byheart ...       anything else, in that Python

It needs micromamba, uv, and Debian's wine, wine64, binutils-mingw-w64-x86-64 and
qemu-user-static. The tests also need gcc-mingw-w64-x86-64-win32 and libz-mingw-w64-dev, to build
git. The rest is installed on first use into `.systems/`, or BYHEART_SYSTEMS.
"""

import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LOCK = ROOT / "requirements.lock"
SYSTEMS = Path(os.environ.get("BYHEART_SYSTEMS") or ROOT / ".systems").resolve()
MODELS = Path(os.environ.get("BYHEART_MODELS") or ROOT / ".models").resolve()
VERSION = "{}.{}".format(*sys.version_info)
"""The same as here, so that bytecode can be compiled without emulation."""
STEP_SECONDS = 1200

GIT_OPTIONS = """
uname_S=MINGW uname_R=2 MSYSTEM=MINGW64 CC=x86_64-w64-mingw32-gcc AR=x86_64-w64-mingw32-ar
'RC=x86_64-w64-mingw32-windres -O coff' 'CFLAGS=-O0 -w' LDFLAGS=-static
NO_CURL=1 NO_EXPAT=1 NO_OPENSSL=1 NO_GETTEXT=1 NO_ICONV=1 USE_LIBPCRE= USE_NED_ALLOCATOR=
"""
GIT_SHELL = """#!python
import shlex, subprocess, sys
program, *words = shlex.split(sys.argv[2])
sys.exit(subprocess.call(["git", program.removeprefix("git-"), *words]))
"""
"""To reach a local remote, git runs `sh -c "git-upload-pack FOLDER"`."""


def run(*command: object, env: dict[str, str] | None = None, cwd: Path | None = None) -> None:
    words = list(map(str, command))
    subprocess.run(
        words, env=env, cwd=cwd, check=True, timeout=STEP_SECONDS, stdin=subprocess.DEVNULL
    )


def install_once(folder: Path, install: Callable[[], None]) -> None:
    if not (stamp := folder / f"installed-{VERSION}").exists():
        if folder.exists():
            shutil.rmtree(folder)
        install()
        stamp.touch()


def install_packages(prefix: Path, *wanted: str) -> None:
    options = ("--yes", "--quiet", "--channel", "conda-forge", "--prefix", prefix)
    run("micromamba", "create", *options, *wanted)


def install_python(prefix: Path, platform: str, *more: str) -> None:
    install_packages(prefix, f"--platform={platform}", f"python={VERSION}", *more)


def install_wheels(site: Path, platform: str, *more: object) -> None:
    """byheart's dependencies, as locked, and this checkout."""
    options = ("--quiet", "--python", sys.executable, "--python-platform", platform)
    wanted = ("--constraint", LOCK, "--requirement", ROOT / "pyproject.toml", *more)
    run("uv", "pip", "install", *options, "--target", site, *wanted)
    (site / "byheart.pth").write_text(os.path.relpath(ROOT / "src", site))


def fetch_debian_source(package: str, folder: Path) -> Path:
    """Unpacks it, with lists of its own: few systems have apt's lists of sources switched on."""
    fields = "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
    targets = ["apt-get", "indextargets", "--format", fields, "Label: Debian"]
    (folder / "sources.list").write_bytes(subprocess.check_output(targets))
    places = {"Etc::SourceList": "sources.list", "Etc::SourceParts": "empty"}
    places |= {"State::Lists": "lists", "Cache": "cache"}
    for name in ("empty", "lists/partial", "cache"):
        (folder / name).mkdir(parents=True)
    apt = ["apt-get", "-qq", *(f"-oDir::{key}={folder / name}" for key, name in places.items())]
    run(*apt, "update")
    run(*apt, "source", "--download-only", package, cwd=folder)
    (source := folder / package).mkdir()
    run("tar", "xf", *folder.glob("*.orig.tar.xz"), "--strip-components=1", cwd=source)
    return source


class Windows:
    """Windows's own builds of Python and of every wheel, on Wine."""

    def __init__(self, home: str) -> None:
        self._folder = SYSTEMS / "windows"
        self._prefix = self._folder / "python"
        self._git = SYSTEMS / "windows-git"
        # Python on Wine cannot start with a file as output. And at random addresses, a process's
        # heap now and then takes the place of a page that Windows has at a fixed one.
        wine = 'exec setarch --addr-no-randomize wine "$@" > >(cat) 2>&1'
        self._wine = ["bash", "-c", wine, "wine"]
        self.python = [*self._wine, str(self._prefix / "python.exe")]
        runtime = ("ucrtbase", "msvcp140", "vcruntime140", "vcruntime140_1")  # Wine's lack parts
        unwanted = ("mscoree", "mshtml", "winemenubuilder.exe", "winedbg.exe")
        folders = [self._prefix / name for name in (".", "Library/bin", "Scripts")]
        folders.append(self._git / "bin")
        self.variables = {
            **scratch_variables(home),
            "BYHEART_MODELS": f"Z:{MODELS}",
            "WINEPREFIX": str(self._folder / "wine"),
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": f"{','.join(runtime)}=n,b;{','.join(unwanted)}=d",
            "WINEPATH": ";".join(f"Z:{folder}".replace("/", "\\") for folder in folders),
        }

    def install(self, *, for_tests: bool) -> None:
        install_once(self._folder, self._install_system)
        more = ("--requirement", LOCK) if for_tests else ()
        install_wheels(site := self._prefix / "Lib/site-packages", "x86_64-pc-windows-msvc", *more)
        if for_tests:
            install_once(self._git, self._build_git)
            # Wine gives a folder's last change as its creation, by which projects know it. Where
            # the time of access never moves, that is the time of creation.
            run("chattr", "+A", *self._folder.glob("wine/drive_c/users/*/Temp"))
            line = "import os; os.stat_result.st_birthtime = os.stat_result.st_atime"
            (site / "times_of_creation.pth").write_text(line)

    def stop(self) -> None:
        """End every process of this Wine folder. It fails if there is none."""
        command = ["wineserver", "--kill"]
        subprocess.run(command, env=self.variables, check=False, timeout=STEP_SECONDS)

    def _install_system(self) -> None:
        install_python(self._prefix, "win-64")
        (self._prefix / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # its queries fail on Wine
        install_wheels(self._prefix / "Lib/site-packages", "x86_64-pc-windows-msvc", "distlib")
        run(*self._wine, "winecfg", "-v", "win10", env=self.variables)
        # Wheels written in Rust take random numbers from a library that Wine 8 lacks.
        exports = self._folder / "bcryptprimitives.def"
        exports.write_text("EXPORTS\nProcessPrng = advapi32.SystemFunction036\n")
        library = self._folder / "wine/drive_c/windows/system32/bcryptprimitives.dll"
        run("x86_64-w64-mingw32-ld", "--shared", "-e", "0", exports, "-o", library)
        self._make_program(self._prefix / "Scripts", "byheart = byheart.__main__:main")

    def _make_program(self, folder: Path, entry_point_or_script: str) -> None:
        """An `.exe`, as pip makes them. A script is in the folder above."""
        folder.mkdir(exist_ok=True)
        make = "import distlib.scripts as d; d.ScriptMaker('..', '.').make(*d.sys.argv[1:])"
        run(*self.python, "-c", make, entry_point_or_script, env=self.variables, cwd=folder)

    def _build_git(self) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            source = fetch_debian_source("git", Path(scratch))
            for header in ("NTSecAPI.h", "Psapi.h", "tlHelp32.h"):
                (source / header).write_text(f"#include <{header.lower()}>\n")
            # Its look for a terminal of MSYS crashes on Wine's pipes.
            run("sed", "-i", "s/^#ifdef DETECT_MSYS_TTY/#if 0/", source / "compat/winansi.c")
            options = ("--silent", f"--jobs={os.cpu_count()}", *shlex.split(GIT_OPTIONS))
            run("make", *options, "git.exe", cwd=source)
            (programs := self._git / "bin").mkdir(parents=True)
            shutil.copy(source / "git.exe", programs)
        shutil.copytree("/usr/share/git-core/templates", self._git / "share/git-core/templates")
        (self._git / "sh.py").write_text(GIT_SHELL)
        self._make_program(programs, "sh.py")


class Arm:
    """Linux's builds for aarch64, on an emulated Neoverse N1."""

    def __init__(self, home: str) -> None:
        self._prefix = SYSTEMS / "arm"
        self.python = [str(self._prefix / "bin/emulated-python")]
        self.variables = {**scratch_variables(home), "BYHEART_MODELS": str(MODELS)}

    def install(self, *, for_tests: bool) -> None:
        install_once(self._prefix, self._install_system)
        site = self._prefix / f"lib/python{VERSION}/site-packages"
        more = ("--requirement", LOCK) if for_tests else ()
        install_wheels(site, "aarch64-manylinux_2_28", "--compile-bytecode", *more)

    def stop(self) -> None:
        """The emulator has no process of its own."""

    def _install_system(self) -> None:
        install_python(self._prefix, "linux-aarch64", "sysroot_linux-aarch64")
        library = self._prefix / f"lib/python{VERSION}"
        unused = "/tests?/|lib2to3|idlelib|site-packages"
        run(sys.executable, "-m", "compileall", "-qq", "-x", unused, library)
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


def install_powershell() -> Path:
    """Linux's build, which reads a command line as that of Windows does."""
    prefix = SYSTEMS / "powershell"
    install_once(prefix, lambda: install_packages(prefix, "powershell"))
    return prefix / "powershell/pwsh"


def scratch_variables(home: str) -> dict[str, str]:
    return {"HOME": home, "PATH": os.environ["PATH"], "LANG": "C.UTF-8"}


def main(name: str = "", *arguments: str) -> int:
    if name not in ("windows", "arm"):
        sys.exit(__doc__)
    if for_tests := arguments[:1] == ("test",):  # the tests' own files are in UTF-8
        arguments = ("-X", "utf8", "-m", "pytest", *arguments[1:])
    with tempfile.TemporaryDirectory() as home:
        system = Windows(home) if name == "windows" else Arm(home)
        try:
            system.install(for_tests=for_tests)
            command = [*system.python, *(arguments or [str(ROOT / "scripts/main_job.py")])]
            return subprocess.run(command, env=system.variables, cwd=ROOT, check=False).returncode
        finally:
            system.stop()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
