"""Announces the Wyoming port by zeroconf, which is how Home Assistant finds it."""

import asyncio
import ipaddress
import logging
import re
import socket

log = logging.getLogger(__name__)

SERVICE_TYPE = "_wyoming._tcp.local."
_MDNS_GROUP = ("224.0.0.251", 5353)


async def announce(host: str, port: int) -> None:
    """Until it is cancelled, and only if other machines can reach `host`. If it fails, the port still works."""
    try:
        address = await asyncio.to_thread(_address, host)
        if ipaddress.ip_address(address).is_loopback:
            return
        from zeroconf.asyncio import AsyncServiceInfo, AsyncZeroconf

        # Home Assistant knows a service by this name, so it must be the same after a restart.
        machine = re.sub(r"[^A-Za-z0-9]+", "-", socket.gethostname().partition(".")[0])[:40]
        name = f"nano-tts-{machine}-{port}"
        service = AsyncServiceInfo(
            SERVICE_TYPE, f"{name}.{SERVICE_TYPE}", port, server=f"{name}.local.", parsed_addresses=[address]
        )
        async with AsyncZeroconf(interfaces=[address]) as zeroconf:  # Closing it withdraws the service.
            await zeroconf.async_register_service(service, allow_name_change=True)
            await asyncio.Future()
    except Exception as error:
        log.warning("The Wyoming port could not be announced (%r). Add it in Home Assistant by its address.", error)


def _address(host: str) -> str:
    """For a server that listens on every interface, that of the one by which an announcement would leave."""
    if host != "0.0.0.0":
        return host if ":" in host else socket.gethostbyname(host)
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.connect(_MDNS_GROUP)  # It only looks up the route, and sends nothing.
        return str(probe.getsockname()[0])
