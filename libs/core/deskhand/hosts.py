"""An operator's list of hosts. Names are never resolved, since their owner could change the answer."""

import re
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

_NAME = re.compile(r"(\*\.)?([\w-]+(?:\.[\w-]+)*)\.?(?::(\d{1,5}))?")


class Hosts:
    def __init__(self, listed: str) -> None:
        entries = set(listed.lower().replace(",", " ").split())
        self._all = "*" in entries
        self._ranges: list[IPv4Network | IPv6Network] = []
        self._names: list[re.Pattern[str]] = []
        for entry in entries - {"*"}:
            try:
                self._ranges.append(ip_network(entry, strict=False))
            except ValueError:
                self._names.append(_pattern(entry))

    def has(self, host: str, port: int | None) -> bool:
        if self._all or any(it.fullmatch(f"{host.lower()}:{port or ''}") for it in self._names):
            return True
        try:
            return any(ip_address(host) in it for it in self._ranges)
        except ValueError:
            return False


def checked_hosts(listed: str) -> str:
    Hosts(listed)
    return listed


def _pattern(entry: str) -> re.Pattern[str]:
    if not (parts := _NAME.fullmatch(entry)):
        raise ValueError(f"{entry} is none of HOST, HOST:PORT, *.DOMAIN, a range such as 10.1.0.0/16, and *")
    below, name, port = parts.groups()
    return re.compile((r"([\w-]+\.)+" if below else "") + re.escape(name) + r"\.?:" + (port or r"\d*"))
