"""Builds and fetches the programs, and chooses the environment that they run in."""

import json
import os
import platform
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .processes import Environment, Failure, run

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / (os.environ.get("FABRT_BUILD_DIR") or "build")
OUTPUT = BUILD / "compare"
FABRT = BUILD / "tools/fabrt"
BASELINE = BUILD / "benchmarks/baseline"
BUSY_READ = BUILD / "benchmarks/busy-read"
COPY = BUILD / "benchmarks/copy"
PLAIN_TCP = BUILD / "benchmarks/plain-tcp"
RELAY = BUILD / "tests/support/relay"

UCX_VERSION = "1.22"
TARGET_LIBFABRIC = "2.6"
# Variables with these prefixes are removed, so that every program runs with its defaults.
TUNING_VARIABLES = ("FABRT_", "FI_", "UCX_", "LD_LIBRARY_PATH", "LD_PRELOAD")


@dataclass(frozen=True)
class Libfabric:
    version: str
    environment: Environment


@dataclass(frozen=True)
class Setup:
    libfabrics: list[Libfabric]
    ucx_perftest: Path | None  # None if no chosen row needs UCX.
    settings: str
    fabrt: Path
    other_fabrt: Path | None  # From --against.
    is_quick: bool


def log(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def clean_environment(**additions: str) -> Environment:
    kept = {k: v for k, v in os.environ.items() if not k.startswith(TUNING_VARIABLES)}
    # Debian's libfabric loads the PSM library, which would otherwise take over signals.
    return {**kept, "IPATH_NO_BACKTRACE": "1", **additions}


def two_cores() -> list[int]:
    """Returns the server's core and the client's core. The C programs choose the same two."""
    cores = sorted(os.sched_getaffinity(0))
    if len(cores) < 2:
        raise Failure("this needs two cores")
    return cores[:2]


def build(packages: list[str], more_targets: list[str]) -> None:
    log(f"Building in {BUILD}")
    run([ROOT / "scripts/setup", *packages], timeout=None)
    if not (BUILD / "build.ninja").exists():
        run(["meson", "setup", "-Dtests=enabled", BUILD, ROOT], timeout=None)
    programs = (FABRT, BASELINE, BUSY_READ, COPY, PLAIN_TCP, RELAY)
    targets = [program.relative_to(BUILD) for program in programs]
    run(["ninja", "-C", BUILD, *targets, *more_targets], timeout=None)
    OUTPUT.mkdir(exist_ok=True)


def _find_or_fetch(given: Path | None, package: str, wanted_file: str, option: str) -> Path:
    prefix = given.resolve() if given else OUTPUT / package.replace("=", "-")
    if not given and not (prefix / wanted_file).exists():
        if not shutil.which("micromamba"):
            raise Failure(f"install micromamba to fetch {package}, or give {option}")
        log(f"Fetching {package} from conda-forge")
        channel = ["--override-channels", "-c", "conda-forge"]
        run(["micromamba", "create", "-q", "-y", "-p", prefix, *channel, package], timeout=None)
    if not (prefix / wanted_file).exists():
        raise Failure(f"{prefix} has no {wanted_file}")
    return prefix / wanted_file


def find_ucx_perftest(prefix: Path | None) -> Path:
    perftest = _find_or_fetch(prefix, f"ucx={UCX_VERSION}", "bin/ucx_perftest", "--ucx-dir")
    about = run([perftest.with_name("ucx_info"), "-v"], clean_environment())
    if f"version: {UCX_VERSION}." not in about:
        raise Failure(f"{perftest} is not from UCX {UCX_VERSION}")
    return perftest


def _libfabric_in(environment: Environment) -> Libfabric:
    return Libfabric(run([BASELINE, "version"], environment).strip(), environment)


def _target_libfabric(prefix: Path | None) -> Libfabric:
    package = f"libfabric1={TARGET_LIBFABRIC}"
    library = _find_or_fetch(prefix, package, "lib/libfabric.so.1", "--libfabric-dir")
    libfabric = _libfabric_in(clean_environment(LD_LIBRARY_PATH=str(library.parent)))
    if libfabric.version != TARGET_LIBFABRIC:
        raise Failure(f"{library} gives libfabric {libfabric.version}, not {TARGET_LIBFABRIC}")
    return libfabric


def find_libfabrics(choice: str, prefix: Path | None) -> list[Libfabric]:
    if choice == TARGET_LIBFABRIC:
        return [_target_libfabric(prefix)]
    system = _libfabric_in(clean_environment())
    if choice in ("system", system.version):
        return [system]
    if choice != "both":
        raise Failure(f"--libfabric takes {TARGET_LIBFABRIC}, system ({system.version}) or both")
    return [_target_libfabric(prefix)] + [system] * (system.version != TARGET_LIBFABRIC)


def build_option(name: str) -> str:
    listed = json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text())
    return next(str(option["value"]) for option in listed if option["name"] == name)


def describe_build() -> str:
    sanitized = build_option("b_sanitize") not in ("none", "[]")
    return f"-O{build_option('optimization')}" + " with sanitizers" * sanitized


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    kernel = ".".join(platform.release().split(".")[:2])
    return f"{model[1] if model else platform.machine()}, Linux {kernel}"
