"""Which of the hosted notebook services have the hardware that a recording needs."""

from __future__ import annotations

from nbpress._base.errors import Problem, UsageError, counted
from nbpress._project.schema import Hardware
from nbpress._record.model import wanted_text

_DEVICES = {"Colab": {"gpu": 1, "tpu": 1}, "Kaggle": {"gpu": 2, "tpu": 8}}


def services_for(hardware: Hardware) -> list[str]:
    return [
        service
        for service, devices in _DEVICES.items()
        if hardware.platform == "cpu" or devices[hardware.platform] >= hardware.min_devices
    ]


def check_service_can_meet(service: str, hardware: Hardware) -> None:
    if service not in (able := services_for(hardware)):
        has = counted(_DEVICES[service][hardware.platform], f"{hardware.platform.upper()} device")
        cause = f"{service} gives {has}, and these cells need {wanted_text(hardware)}"
        cure = f"use `--on {able[0].lower() if able else 'ssh://HOST'}`"
        raise UsageError(Problem(service.lower(), cause, cure))


def export_destination(hardware: Hardware) -> str:
    return " or ".join(services_for(hardware)) or "a Jupyter server"
