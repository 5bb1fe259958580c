"""A model as an FMI 2.0 unit for co-simulation: its exported C, compiled and described."""

import uuid
from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from string import Template
from xml.etree.ElementTree import Element, SubElement, indent, tostring
from zipfile import ZIP_DEFLATED, ZipFile

import sympy

from sysid_workbench.arrays import Array
from sysid_workbench.data.units import seconds_in
from sysid_workbench.engine.system import System
from sysid_workbench.engine.tracing import one_sample
from sysid_workbench.errors import WorkbenchError
from sysid_workbench.export.c_code import c_source
from sysid_workbench.export.c_text import c_name, c_numbers
from sysid_workbench.export.fmu_binary import Compiler
from sysid_workbench.export.symbolic import Definitions
from sysid_workbench.export.view import DynamicsView


def fmu(
    view: DynamicsView,
    name: str,
    description: str,
    state: Array | None,
    platforms: str | Sequence[str] | None,
) -> bytes:
    """The archive. With a `state`, the unit starts there, and not at rest."""
    if not view.can_simulate:
        raise WorkbenchError("This model needs measured outputs, so it cannot run in a simulation.")
    time_unit, clock = _time_unit(view.sample_time, view.channels.units.get("time", ""))
    name = c_name(name)
    compilers = [Compiler.find()] if platforms is None else Compiler.across(platforms)
    step = float(f"{(view.sample_time or 1.0) * time_unit:.15g}")
    dt = ", run->interval * SECOND" if view.timed else ""
    template = files(__package__).joinpath("fmu.c.in").read_text(encoding="utf-8")
    fields = {
        "name": name,
        "model": c_source(view, "model", description, state, static=True),
        "step": c_numbers([step]),
        "time_unit": c_numbers([time_unit]),
        "any_step": str(int(view.timed and view.channels.sample_time is None)),
        "dt": dt,
        "starts": c_numbers([*view.operating_input(), 0.0]),
        "start": f"model_init(&run->state, run->values{dt})"
        if state is None
        else "model_resume(&run->state)",
    }
    guid = f"{{{uuid.uuid5(uuid.NAMESPACE_OID, template + repr(fields))}}}"
    source = Template(template).substitute(fields, guid=guid)
    about = _description(view, name, f"{description}. {clock}", guid, step, at_rest=state is None)
    with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
        archive.writestr("modelDescription.xml", about)
        archive.writestr(f"sources/{name}.c", source)
        for compiler in compilers:
            archive.writestr(*compiler.binary(name, source))
    return buffer.getvalue()


def _time_unit(sample_time: float | None, unit: str) -> tuple[float, str]:
    """The seconds in the model's unit of time, and a sentence that says so."""
    if sample_time is None:
        return 1.0, "The data had no clock, so a sample takes a second."
    if not unit:
        return 1.0, "The data's clock had no unit, and is taken to count seconds."
    if (seconds := seconds_in(unit)) is None:
        raise WorkbenchError(
            f'An FMU counts time in seconds, and this model in "{unit}", which cannot be '
            "converted. Fit it to data whose clock is in ns, us, ms, s, min, h or days."
        )
    return seconds, "Time is in seconds."


def _description(
    view: DynamicsView, name: str, description: str, guid: str, step: float, at_rest: bool
) -> bytes:
    channels, n_inputs = view.channels, len(view.inputs)
    root = Element(
        "fmiModelDescription",
        fmiVersion="2.0",
        modelName=name,
        guid=guid,
        generationTool="sysid-workbench",
        description=_printable(description),
    )
    kind = SubElement(
        root,
        "CoSimulation",
        modelIdentifier=name,
        canHandleVariableCommunicationStepSize="true",
        canGetAndSetFMUstate="true",
        canNotUseMemoryManagementFunctions="true",
    )
    SubElement(SubElement(kind, "SourceFiles"), "File", name=f"{name}.c")
    units = {each: _printable(channels.units.get(each, "")) for each in view.inputs + view.outputs}
    if any(units.values()):
        definitions = SubElement(root, "UnitDefinitions")
        for unit in filter(None, dict.fromkeys(units.values())):
            SubElement(definitions, "Unit", name=unit)
    SubElement(SubElement(root, "LogCategories"), "Category", name="logStatusError")
    SubElement(
        root, "DefaultExperiment", startTime="0", stopTime=repr(100 * step), stepSize=repr(step)
    )
    variables, starts = SubElement(root, "ModelVariables"), view.operating_input().tolist()
    for i, (channel, unit) in enumerate(units.items()):
        variable = SubElement(
            variables,
            "ScalarVariable",
            name=_printable(channel),
            valueReference=str(i),
            causality="input" if i < n_inputs else "output",
        )
        SubElement(
            variable,
            "Real",
            ({"unit": unit} if unit else {}) | ({"start": repr(starts[i])} if i < n_inputs else {}),
        )
    structure = SubElement(root, "ModelStructure")
    outputs, initial = SubElement(structure, "Outputs"), SubElement(structure, "InitialUnknowns")
    # Without a direct path, a tool can close a loop around the unit with no algebraic loop.
    members = [_direct_inputs(member.system) for member in view.members]
    for index, each in enumerate(zip(*members, strict=True), n_inputs + 1):
        direct = sorted(set().union(*each))
        for listing, inputs in (outputs, direct), (initial, range(n_inputs) if at_rest else direct):
            needs = " ".join(str(j + 1) for j in inputs)
            SubElement(listing, "Unknown", index=str(index), dependencies=needs)
    indent(root)
    return bytes(tostring(root, "utf-8", xml_declaration=True))


def _direct_inputs(system: System) -> list[set[int]]:
    """For each output, the inputs that act on it within the same sample."""
    if not any(tap.source == "u" and not tap.lag for tap in system.taps):
        return [set() for _ in system.outputs]
    x, u = sympy.symbols(f"x:{len(system.delays)}"), sympy.symbols(f"u:{system.n_inputs + 1}")
    definitions = Definitions()
    outputs = one_sample(system, x, u, lambda _, own: own, {}, definitions.define)[1]
    reads = [
        y.free_symbols.union(*(value.free_symbols for _, value in definitions.needed([y])))
        for y in outputs
    ]
    return [{j for j in range(system.n_inputs) if u[j] in symbols} for symbols in reads]


def _printable(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text)
