"""A recording as a value, and the hardware that it was made on or could be made on."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from nbpress._agent.probe import UNCLEAR
from nbpress._base.errors import Problem, UsageError, counted
from nbpress._base.files import Json, digest
from nbpress._project.schema import Hardware, Policy

Evidence = Literal["unverified", "stand-in", "stated", "measured"]
"""From the weakest to the strongest."""
_DEVICES = {"Colab": {"gpu": 1, "tpu": 1}, "Kaggle": {"gpu": 2, "tpu": 8}}


@dataclass(frozen=True)
class Machine:
    platform: str
    device_kind: str
    device_count: int
    measured_by: str

    def __str__(self) -> str:
        if self.platform == "cpu":
            if self.device_count == 1:
                return "a CPU"
            return f"{self.device_count} simulated CPU devices"  # JAX can split a CPU.
        devices = counted(self.device_count, f"{self.platform.upper()} device")
        if self.measured_by.startswith(UNCLEAR):
            return f"{devices} ({self.device_kind}; unclear whether the code used it)"
        return f"{devices} ({self.device_kind})"

    def satisfies(self, hardware: Hardware) -> bool:
        return self.platform == hardware.platform and self.device_count >= hardware.min_devices


@dataclass(frozen=True)
class Baseline:
    """What a cell gave in the two rehearsals that were made with the recording."""

    outputs: list[Json]
    second: list[Json] | None
    """Whatever differs from `outputs` varies by itself. None if only one run is known."""


@dataclass(frozen=True)
class RecordedCell:
    source: str
    outputs: list[Json] | None
    """None for an earlier cell, which ran only to set the others up."""
    baseline: Baseline | None = None


@dataclass(frozen=True)
class KeptFor:
    """Later code that `--keep-outputs` paired with the outputs."""

    date: str
    sources: tuple[str, ...]
    watch: dict[str, str]


@dataclass(frozen=True)
class Recording:
    needs: str
    """The platform that the cells call for."""
    evidence: Evidence
    machine: Machine | None
    """Only ever a measurement."""
    date: str
    cells: tuple[RecordedCell, ...]
    seconds: float | None = None
    versions: dict[str, str] = field(default_factory=dict)
    watch: dict[str, str] = field(default_factory=dict)
    widgets: Json | None = None
    kept_for: KeptFor | None = None
    env: dict[str, str] | None = None
    """A digest of each variable that the settings gave the kernel.

    None if neither these nor the `used` files were noted.
    """
    used: dict[str, str] = field(default_factory=dict)
    """A digest of each of the project's modules and data files that the run read."""
    accepted: str | None = None
    """The day on which `--accept` took a later baseline for these outputs."""
    shrinking: str = ""
    """`Segment.shrinking` at the time of the baseline."""
    reached: dict[str, dict[str, str]] = field(default_factory=dict)
    """For each module, the digests of the parts that the run reached, as in `Result.parts`.

    A module that is not listed counts as a whole.
    """
    baseline_reached: dict[str, dict[str, str]] = field(default_factory=dict)
    """What the baseline reached. It serves only to name functions, as a TPU may reach others."""

    @property
    def hardware_text(self) -> str:
        needed = f"a {self.needs.upper()}"
        match self.evidence:
            case "measured":
                return str(self.machine)
            case "stand-in":
                return f"{self.machine}, standing in for {needed}"
            case "stated":
                return f"{needed} as stated by the author, not measured"
        return "unknown hardware (unverified)"


def wanted_text(hardware: Hardware) -> str:
    """Return the hardware in words, such as "a TPU" or "8 or more TPU devices"."""
    name = hardware.platform.upper()
    if hardware.min_devices == 1:
        return f"a {name}"
    return f"{hardware.min_devices} or more {name} devices"


def variable_digests(policy: Policy, hardware: Hardware) -> dict[str, str]:
    """Return a hash of each variable that the settings give the kernel. A value may be a token."""
    return {name: digest(value)[:12] for name, value in sorted((hardware.env | policy.env).items())}


def services_for(hardware: Hardware) -> list[str]:
    """Return which of "Colab" and "Kaggle" offer enough devices of this hardware."""
    return [
        service
        for service, devices in _DEVICES.items()
        if hardware.platform == "cpu" or devices[hardware.platform] >= hardware.min_devices
    ]


def check_service_can_meet(service: str, hardware: Hardware) -> None:
    """Raise if the service offers too few devices, and name a target that would do."""
    able = services_for(hardware)
    if service in able:
        return
    has = counted(_DEVICES[service][hardware.platform], f"{hardware.platform.upper()} device")
    cause = f"{service} gives {has}, and these cells need {wanted_text(hardware)}"
    instead = able[0].lower() if able else "ssh://HOST"
    raise UsageError(Problem(service.lower(), cause, f"use `--on {instead}`"))


def export_destination(hardware: Hardware) -> str:
    return " or ".join(services_for(hardware)) or "a Jupyter server"
