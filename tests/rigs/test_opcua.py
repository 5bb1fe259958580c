"""OPC UA, against a server on loopback behind which the tclab package's simulator runs."""

import socket
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pytest

import sysid_workbench as wb

pytestmark = pytest.mark.filterwarnings("ignore:Overruns")
NODES = {
    "inputs": {"Q1": "ns=2;s=Q1", "Q2": "ns=2;s=Q2"},
    "outputs": "T1 = ns=2;s=T1, T2 = ns=2;s=T2",
    "heartbeat": "ns=2;s=beat",
}
HEATERS = {"limits": {"Q1": (0, 99.9), "Q2": (0, 99.5)}, "safe": 0, "write": True}


class Plant:
    """Five simulated seconds pass with each heartbeat. Q1 has 32 bits, and Q2 is whole."""

    def __init__(self):
        from asyncua import sync, ua

        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.url = f"opc.tcp://127.0.0.1:{free.getsockname()[1]}"
        self.server, self.ua = sync.Server(), ua
        self.server.set_endpoint(self.url)
        self.server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        self.server.register_namespace("urn:plant")
        self.device = wb.connect("tclab", simulated=True).device
        self.written, self.beats, self.on_beat, self.frozen = [], 0, lambda count: None, ()
        kinds = {"Q1": "Float", "Q2": "Int16", "T1": "Double", "T2": "Double", "beat": "Boolean"}
        self.nodes = {}
        for name, kind in (kinds | {"label": "String"}).items():
            start = {"Double": 21.0, "Float": 0.0, "Int16": 0, "Boolean": False}.get(kind, "")
            node = self.server.nodes.objects.add_variable(
                f"ns=2;s={name}", name, start, getattr(ua.VariantType, kind)
            )
            node.set_writable(name[0] != "T")
            self.nodes[name] = node.aio_obj

    @contextmanager
    def serving(self):
        from asyncua.common.callback import CallbackType

        self.server.aio_obj.subscribe_server_callback(CallbackType.PostWrite, self.receive)
        self.server.start()
        try:
            yield self
        finally:
            with suppress(Exception):
                self.server.stop()

    async def receive(self, event, _):
        for each in event.request_params.NodesToWrite:
            name, value = each.NodeId.Identifier, each.Value.Value.Value
            if name in ("Q1", "Q2"):
                self.written.append((name, value))
                self.device.write(name, value)
            elif name == "beat":
                self.beats += 1
                self.on_beat(self.beats)
                self.device.wait(5)
                for output in {"T1", "T2"} - {*self.frozen}:
                    await self.nodes[output].write_value(self.device.read()[output])

    def assert_safe(self):
        assert all(0 <= v <= HEATERS["limits"][name][1] for name, v in self.written)
        assert self.written[-2:] == [("Q1", 0), ("Q2", 0)]


@pytest.fixture
def plant():
    with Plant().serving() as made:
        yield made


def assert_whole(rig):
    saved = np.genfromtxt(rig.latest.rows.path, delimiter=",", skip_header=1)
    assert np.array_equal(saved[:, 1:5], np.c_[rig.log.u, rig.log.y], equal_nan=True)


@pytest.mark.slow
def test_the_whole_job(plant):
    with wb.connect("opcua", url=plant.url, **NODES, **HEATERS) as rig:
        u = np.repeat([[0, 0], [99.9, 0], [99.9, 99.5], [0, 99.5]], [10, 120, 120, 120], axis=0)
        steps = rig.run(u, 0.04)
        log = rig.run(wb.next_experiment(steps, 300))
        model = wb.ProcessModel(poles=2, dead_time=False).fit([steps, log])
        for recipe in (wb.MPC(), wb.PID()):
            run = rig.control(recipe.design(model), {"T1": 50, "T2": 42}, 300)
            assert np.nanmax(np.abs(run.y - run.setpoints)[-40:]) < 0.7
    assert steps.u.max(axis=0).tolist() == [pytest.approx(99.9), 99]
    plant.assert_safe()


@pytest.mark.slow
def test_reading_writes_nothing_and_wrong_nodes_are_named(plant):
    with wb.connect("opcua", url=plant.url, **NODES) as rig:
        assert np.nanmean(rig.record(5, 0.05).y) == 21
    assert (plant.written, plant.beats) == ([], 0)
    for node, cause in (("ns=2;s=T3", "no variable at"), ("ns=2;s=label", "holds a String")):
        with pytest.raises(wb.WorkbenchError, match=cause):
            wb.connect("opcua", url=plant.url, outputs={"T": node})
    for wrong, cause in (
        ({"heartbeat": "ns=2;s=Q1"}, "ns=2;s=Q1 is named twice"),
        (
            {
                "inputs": {"Q1": "ns=2;s=T2"},
                "outputs": {"T1": "ns=2;s=T1"},
                "limits": {"Q1": (0, 1)},
            },
            "does not let",
        ),
        ({"limits": {"Q2": (0, 40_000)}}, "only from -32768 to 32767"),
        ({"limits": {"Q2": (0.2, 0.8)}, "safe": 0.5}, "can take no value"),
    ):
        with pytest.raises(wb.WorkbenchError, match=cause):
            wb.connect("opcua", url=plant.url, **NODES | HEATERS | wrong)
    assert not plant.written


@pytest.mark.slow
def test_a_reading_that_is_no_longer_refreshed_stops_the_run(plant):
    plant.on_beat = lambda count: count == 40 and setattr(plant, "frozen", ["T2"])
    rig = wb.connect("opcua", url=plant.url, **NODES, **HEATERS)
    with rig, pytest.raises(wb.RigStopped, match='"T2" has no valid reading'):
        rig.run([[30, 0]] * 1000, 0.02)
    assert plant.beats < 60
    plant.assert_safe()
    assert_whole(rig)


@pytest.mark.slow
def test_a_stopped_server_ends_the_run_for_good(plant):
    with wb.connect("opcua", url=plant.url, **NODES, **HEATERS) as rig:
        run = rig.start(0.02)
        run.hold({"Q1": 40})
        while len(run.rows) < 10:
            assert not run.wait(0.01)
        plant.server.stop()
        assert run.wait(60) and "connection failed" in run.reason and "could NOT" in run.reason
        assert_whole(rig)
        with pytest.raises(wb.WorkbenchError, match="not resumed"):
            rig.start()
    with pytest.raises(wb.WorkbenchError, match="Cannot connect"):
        wb.connect("opcua", url=plant.url, **NODES)


@pytest.mark.slow
def test_certificates_and_a_login_are_used_and_never_shown():
    from asyncua.crypto import cert_gen
    from asyncua.crypto.permission_rules import User, UserRole
    from cryptography.x509.oid import ExtendedKeyUsageOID as Use

    class Users:
        def get_user(self, iserver, username=None, password=None, certificate=None):
            return User(UserRole.User) if (username, password) == ("operator", "s3cret") else None

    plant = Plant()
    for name in ("server", "client", "other"):
        files, uses = (Path(f"{name}.pem"), Path(f"{name}.der")), [Use.SERVER_AUTH, Use.CLIENT_AUTH]
        plant.server.tloop.post(
            cert_gen.setup_self_signed_certificate(*files, f"urn:{name}", "localhost", uses, {})
        )
    plant.server.load_certificate("server.der")
    plant.server.load_private_key("server.pem")
    plant.server.set_security_policy([plant.ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    plant.server.aio_obj.iserver.set_user_manager(Users())
    given = {"url": plant.url, "user": "operator", "password": "s3cret", **NODES}
    given |= {"certificate": "client.der", "private_key": "client.pem"}
    given["server_certificate"] = "server.der"
    with plant.serving():
        with wb.connect("opcua", **given, **HEATERS) as rig:
            log = rig.run([[10, 10]] * 30, 0.02)
        for wrong in ({"password": "s3cret!"}, {"server_certificate": "other.der"}):
            with pytest.raises(wb.WorkbenchError, match="Cannot connect") as caught:
                wb.connect("opcua", **given | wrong)
            assert "s3cret" not in str(caught.value)
    shown = repr(wb.plugin("rig", "opcua", **given)) + repr(rig) + wb.Study(log).dumps()
    assert "s3cret" not in shown and "operator" not in shown and plant.beats


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"url": "opc.tcp://a:b@127.0.0.1:1"}, "not in the address"),
        ({"url": "127.0.0.1"}, "needs the server's url"),
        ({"password": "s3cret"}, "never sent without them"),
        ({"outputs": ["ns=2;s=T1"]}, "must be given by name"),
        ({"outputs": ""}, "needs outputs"),
    ],
)
def test_mistakes_are_named_before_any_connection(given, cause):
    with pytest.raises(wb.WorkbenchError, match=cause):
        wb.connect("opcua", **{"url": "opc.tcp://127.0.0.1:1", **NODES} | given)
