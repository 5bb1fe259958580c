"""A PLC or control system, as a client of its OPC UA server."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import ceil, floor, nan
from numbers import Real
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import urlsplit

import numpy as np

from sysid_workbench.plugin_api import Device, WorkbenchError, import_extra, setting

_EXAMPLE = "valve = ns=2;s=FV1, pump = ns=2;i=7"
_WHOLE = {"Boolean": (0, 1), "SByte": (-128, 127), "Byte": (0, 255)}
_WHOLE |= {f"Int{n}": (-(2 ** (n - 1)), 2 ** (n - 1) - 1) for n in (16, 32, 64)}
_WHOLE |= {f"UInt{n}": (0, 2**n - 1) for n in (16, 32, 64)}
_POLICIES = ("Basic256Sha256", "Aes128Sha256RsaOaep", "Aes256Sha256RsaPss")


@dataclass(frozen=True)
class OpcUa:
    """The variables of an OPC UA server, through the asyncua package."""

    kind: ClassVar[str] = "rig"
    name: ClassVar[str] = "opcua"
    title: ClassVar[str] = "OPC UA"
    url: str = setting("", label="Address", help="Such as opc.tcp://plc:4840.")
    inputs: Any = setting(
        "", checked=False, help=f"The node of each by name, as a mapping or as in {_EXAMPLE}."
    )
    outputs: Any = setting("", checked=False, help="The node of each, in the same way.")
    units: Any = setting("", checked=False, advanced=True, help="By name, as in valve = %.")
    heartbeat: str = setting(
        "", advanced=True, help="A node that changes in each sample, for the plant's watchdog."
    )
    certificate: Any = setting(
        "", checked=False, advanced=True, help="The path of yours. With it, all is encrypted."
    )
    private_key: Any = setting("", checked=False, advanced=True, help="The path of its key.")
    key_password: str = setting("", secret=True, advanced=True, help="If that key has one.")
    server_certificate: Any = setting(
        "", checked=False, advanced=True, help="The path of the server's, which it must prove."
    )
    policy: str = setting(
        _POLICIES[0], choices=_POLICIES, advanced=True, help="The server's security policy."
    )
    user: str = setting("", secret=True, advanced=True, help="The login. It needs certificates.")
    password: str = setting("", secret=True, advanced=True, help="That of the login.")
    timeout: float = setting(
        2.0, above=0.0, advanced=True, label="Timeout, s", help="Then the connection is lost."
    )

    def open(self) -> Device:
        """Returns the server's variables, each of which has been read once."""
        address = urlsplit(self.url)
        if "@" in address.netloc:
            raise WorkbenchError("Give the login as user and password, and not in the address.")
        if address.scheme != "opc.tcp" or not address.hostname:
            raise WorkbenchError("OPC UA needs the server's url, as in opc.tcp://plc:4840.")
        files = self.certificate, self.private_key, self.server_certificate
        if any([*files, self.user, self.password]) and not all(files):
            raise WorkbenchError(
                "A secure connection needs certificate, private_key and server_certificate. A "
                "login is never sent without them."
            )
        inputs, outputs, units = (_by_name(self, key) for key in ("inputs", "outputs", "units"))
        if not outputs or inputs.keys() & outputs.keys():
            raise WorkbenchError("OPC UA needs outputs, and a name of its own for each channel.")
        server = _Server(self, tuple(inputs), tuple(outputs), units)
        try:
            server.connect(inputs | outputs)
        except Exception as error:
            with suppress(Exception):
                server.close()
            cause = str(error) or type(error).__name__
            raise WorkbenchError(f"Cannot connect to {self.url}: {cause}") from error
        return server


class _Server(Device):
    def __init__(
        self, own: OpcUa, inputs: tuple[str, ...], outputs: tuple[str, ...], units: dict[str, str]
    ) -> None:
        self.inputs, self.outputs, self.units = inputs, outputs, units | {"time": "s"}
        self._own, self._beats = own, 0
        sync = import_extra("asyncua.sync", "asyncua")
        self._ua, self._loop = sync.ua, sync.ThreadLoop(5 * own.timeout)
        self._loop.daemon = True  # Or Python would wait for it before the rig could be closed.
        self._loop.start()
        self._client = sync.Client(own.url, own.timeout, self._loop, watchdog_intervall=own.timeout)
        self._ages = {name: _Age() for name in outputs}

    def connect(self, nodes: Mapping[str, str]) -> None:
        own, client = self._own, self._client
        if own.certificate:
            self._secure()
        if own.user:
            client.set_user(own.user)
            client.set_password(own.password)
        client.connect()
        self._nodes = {name: self._variable(name, node) for name, node in nodes.items()}
        self._heart = self._variable("heartbeat", own.heartbeat) if own.heartbeat else None
        inputs = {name: self._nodes[name] for name in self.inputs}
        self.ranges = {
            n: _WHOLE[kind.name] for n, (_, kind) in inputs.items() if kind.name in _WHOLE
        }
        self.read_only = tuple(n for n, (node, _) in inputs.items() if not self._may_write(node))
        used = [node.nodeid for node, _ in filter(None, [*self._nodes.values(), self._heart])]
        for twice in {each.to_string() for each in used if used.count(each) > 1}:
            raise WorkbenchError(
                f"{twice} is named twice. Each channel needs a variable of its own."
            )

    def _may_write(self, node: Any) -> bool:
        return self._ua.AccessLevel.CurrentWrite in node.get_user_access_level()

    def read(self) -> Mapping[str, float]:
        results = self._client.read_attributes([node for node, _ in self._nodes.values()])
        values = {}
        for name, each in zip(self._nodes, results, strict=True):
            value = each.Value.Value if each.Value else None
            good = each.StatusCode.is_good() and isinstance(value, Real)
            old = name in self._ages and self._ages[name].is_old(value, each.SourceTimestamp)
            values[name] = float(value) if good and not old else nan  # type: ignore[arg-type]
        return values

    def rounded(self, name: str, value: float, low: float, high: float) -> float:
        kind = self._nodes[name][1].name
        if kind in _WHOLE:
            return float(min(max(round(value), ceil(low)), floor(high)))
        if kind == "Float":
            near = np.float32(value)
            inside = low <= float(near) <= high
            return float(near if inside else np.nextafter(near, np.float32((low + high) / 2)))
        return value

    def write(self, name: str, value: float) -> None:
        self._set(*self._nodes[name], value)

    def beat(self) -> None:
        if self._heart:
            self._beats += 1
            self._set(*self._heart, self._beats % (2 if self._heart[1].name == "Boolean" else 100))

    def close(self) -> None:
        try:
            self._client.disconnect()
        finally:
            self._loop.stop()

    def _secure(self) -> None:
        from asyncua.crypto import security_policies, uacrypto
        from cryptography import x509

        own, client = self._own, self._client
        ours, key, theirs = map(Path, (own.certificate, own.private_key, own.server_certificate))
        # A server refuses a client that calls itself otherwise than its certificate does.
        extensions = self._loop.post(uacrypto.load_certificate(ours)).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        client.application_uri = names.get_values_for_type(x509.UniformResourceIdentifier)[0]
        policy = getattr(security_policies, f"SecurityPolicy{own.policy}")
        client.set_security(policy, str(ours), str(key), own.key_password or None, str(theirs))

    def _variable(self, name: str, address: str) -> tuple[Any, Any]:
        try:
            node = self._client.get_node(address)
            kind = node.read_data_type_as_variant_type()
        except self._ua.UaError as error:
            raise WorkbenchError(f'"{name}" has no variable at {address}. {error}') from error
        if kind.name not in (*_WHOLE, "Float", "Double"):
            raise WorkbenchError(f'"{name}" at {address} holds a {kind.name}, and not a number.')
        return node, kind

    def _set(self, node: Any, kind: Any, value: float) -> None:
        """With no timestamp, which many PLCs refuse."""
        cast = bool if kind.name == "Boolean" else int if kind.name in _WHOLE else float
        variant = self._ua.Variant(cast(value), kind)
        node.write_attribute(self._ua.AttributeIds.Value, self._ua.DataValue(variant))


class _Age:
    """Most servers stamp a value only when it changes. One that has been seen to stamp an unchanged
    value, and then stops for five times as long as it ever did, has lost its source."""

    def __init__(self) -> None:
        self._last: tuple[Any, Any] = None, None
        self._refreshes = self._still = self._longest = 0

    def is_old(self, value: Any, stamp: Any) -> bool:
        if stamp == self._last[1]:
            self._still += 1
        else:
            self._refreshes += value == self._last[0]
            self._longest, self._still = max(self._longest, self._still), 0
        self._last = value, stamp
        return self._refreshes >= 5 and self._still > 5 * (self._longest + 1)


def _by_name(own: OpcUa, key: str) -> dict[str, str]:
    given = getattr(own, key) or {}
    if isinstance(given, str):
        pairs = [part.partition("=") for part in given.split(",")]
        given = {name.strip(): value.strip() for name, _, value in pairs}
    if not (isinstance(given, Mapping) and all(given) and all(given.values())):
        raise WorkbenchError(f"{key} must be given by name, as in {_EXAMPLE}.")
    return {str(name): getattr(v, "to_string", v.__str__)() for name, v in given.items()}
