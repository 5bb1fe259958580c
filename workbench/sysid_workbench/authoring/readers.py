"""The checks of a reader, which is tried on files and not in fits."""

import io

import numpy as np

from sysid_workbench.authoring.trial import Trial, require
from sysid_workbench.data import read_table
from sysid_workbench.data.reading import contents
from sysid_workbench.registry.protocols import Recording, Variable


def check_reader(trial: Trial, file: object) -> None:
    reader = trial.plugin
    with trial.check("other files"):
        np.save(array := io.BytesIO(), np.arange(9.0))
        others = {"log.csv": b"time,u,y\n0,1,2\n1,3,4\n", "log.npy": array.getvalue(), "": b"\n"}
        for name, content in others.items():
            require(
                not reader.recognises(content, name),
                f"It claims {name or 'a blank file'}, which is not in its format. Every file is "
                "offered to it, so look for a signature in the content.",
            )
    if file is None:
        return
    content, name = contents(file)
    with trial.check("recognises"):
        require(reader.recognises(content, name), "It does not recognise the given file.")
    with trial.check("runs"):
        recording = reader.read(content)
    with trial.check("shapes"):
        require(
            isinstance(recording, Recording)
            and all(isinstance(each, Variable) for each in recording.variables),
            "Return Recording([Variable(name, values), ...]).",
        )
        names = [variable.name for variable in recording.variables]
        for variable in recording.variables:
            require(
                variable.time in (None, *names),
                f'The time of "{variable.name}" must be the name of another variable.',
            )
    with trial.check("table"):
        table = read_table(content, name=name, reader=reader)
        require(table.numeric_columns, "No variable holds two or more real numbers.")
    with trial.check("repeatable"):
        again = read_table(content, name=name, reader=reader)
        require(
            again.preview(1000) == table.preview(1000),
            "Two readings of one file differ. Keep nothing between calls.",
        )
