"""Keeps loopback traffic away from the proxies that the environment names."""

import ipaddress
from collections.abc import Mapping
from urllib.parse import urlsplit

LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "::1")


def is_loopback(host: str | None) -> bool:
    """Return whether connecting to `host` reaches this machine without leaving it."""
    try:
        address = ipaddress.ip_address(host or "")
    except ValueError:
        return (host or "").lower().removesuffix(".") == "localhost"
    return address.is_loopback or address.is_unspecified


def build_direct_mounts(url: str) -> dict[str, None]:
    """Return the `mounts` with which an httpx client reaches `url` directly, if its host is loopback."""
    host = urlsplit(url).hostname or ""
    return {f"all://[{host}]" if ":" in host else f"all://{host}": None} if is_loopback(host) else {}


def build_no_proxy_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """Return the variables that exempt loopback from the proxies in `environment`, if it names any."""
    if not any(name.lower().endswith("_proxy") for name in environment):
        return {}  # On macOS, setting `no_proxy` alone would disable the system's proxy settings.
    hosts = environment.get("no_proxy") or environment.get("NO_PROXY", "")
    if hosts.strip() != "*":
        hosts = ",".join(filter(None, [hosts, *LOOPBACK_HOSTS]))
    return {"no_proxy": hosts, "NO_PROXY": hosts}
