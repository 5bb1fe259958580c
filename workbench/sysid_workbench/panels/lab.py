"""The Lab panel: a plant, live, under the user's hand, a plan or a controller."""

import threading
from functools import partial
from typing import Any

import ipywidgets as w

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.panels.entries import Entry
from sysid_workbench.panels.job import PAGE, sentence
from sysid_workbench.panels.panel import Panel
from sysid_workbench.panels.parts import (
    columns,
    empty,
    field,
    folded,
    heading,
    hint,
    offer,
    row,
    show,
    styled,
    warning,
)
from sysid_workbench.panels.picture import Picture
from sysid_workbench.panels.rig_chooser import RigChooser
from sysid_workbench.panels.rig_limits import RigLimits, label_of
from sysid_workbench.rigs.pilots import Player, Steering, on_rig_clock
from sysid_workbench.rigs.rig import Rig
from sysid_workbench.rigs.run import Run
from sysid_workbench.study import markup
from sysid_workbench.study.lab import LiveRun

REDRAW = 0.5
"""Seconds between two pictures."""


class LabPanel(Panel):
    """Runs a plant from the page. The run has a thread of its own, and does not wait for that."""

    title = "Lab"
    intro = "Optional: run experiments and controllers on a plant, real or simulated."
    rig: Rig | None = None
    live: LiveRun | None = None

    def build(self) -> list[Any]:
        self.chooser = RigChooser(self.guarded(lambda _: self.refresh()))
        self.sample_time = styled(Entry("Sample time", placeholder="automatic"), "sample-time")
        self.connect = self.button("Connect", "connect", self._connect, main=True)
        self.resume = self.button("Start a new run", "resume", self._start, main=True)
        self.disconnect = self.button("Disconnect", "disconnect", self._disconnect)
        self.stop = styled(w.Button(description="Stop", button_style="danger"), "stop", "grow")
        self.stop.on_click(
            lambda _: self.rig.stop() if self.rig else None
        )  # It waits for no other work.
        self.allow = self.button("Allow writing", "allow", self._allow)
        self.play = self.button("Play the planned experiment", "play", self._play)
        self.controllers = styled(w.Dropdown(), "controllers")
        self.automatic = self.button("Automatic", "automatic", self._steer)
        self.manual = self.button("Manual", "manual", lambda: self._run.hold())
        self.keep = self.button("Add the log to the study", "keep", self._keep)
        self.onward = self.link("Find a model and check it", "Summary", lambda panel: panel.find())
        self.inputs, self.setpoints = dict[str, Entry](), dict[str, Entry]()
        self._inputs, self._setpoints, self._limits = w.VBox(), w.VBox(), w.VBox()
        self._fold = styled(folded("Limits and trips", self._limits, self.allow), "safety")
        self._lacks, self._step = w.HTML(), field("Sample time", self.sample_time)
        self._steering = w.VBox(
            [self.controllers, row(self.automatic, self.manual), self._setpoints]
        )
        by_hand = hint("A value that you type is applied at once, in manual.")
        self._driving = w.VBox(
            [
                heading("Inputs"),
                by_hand,
                self._inputs,
                self.play,
                heading("Control"),
                self._steering,
                self._lacks,
            ]
        )
        self.text, self.picture = styled(w.HTML(), "result"), Picture()
        self._drawn: object = ()
        buttons = row(self.connect, self.stop, self.resume, self.disconnect, wrap=True)
        side = [
            self.chooser,
            self._step,
            buttons,
            self._fold,
            self._driving,
            self.keep,
            self.onward,
        ]
        return [columns(side, [self.text, self.picture])]

    def draw(self) -> None:
        rig, live, fit = self.rig, self.live, self.study.chosen
        running, controllers = bool(live and live.run.is_running), fit.controllers if fit else {}
        self.chooser.show(fit)
        offer(
            self.controllers,
            [(f"{n}: speed {c.recipe.speed:g}", c) for n, c in controllers.items()],
        )
        self.allow.description = "Use these limits" if rig and rig.safety else "Allow writing"
        lacks = ["a plan, make one under Plan"] * (self.study.planned is None)
        lacks += ["a controller, design one under Control"] * (not controllers)
        self._lacks.value = markup.tag("p", " ".join(f"For {x}." for x in lacks), "sysid-help")
        for widget, visible in (
            (self.chooser, not rig),
            (self.connect, not rig),
            (self._step, not running),
            (self.stop, running),
            (self.resume, rig and not running and not rig.lost),
            (self.disconnect, rig),
            (self._fold, rig),
            (self._driving, running and rig and rig.safety),
            (self.play, self.study.planned),
            (self._steering, controllers),
            (self.keep, live),
            (self.onward, live and live.handed and self.workbench),
        ):
            show(widget, visible)
        if not live:
            self.text.value = empty(
                "Choose a rig, and press Connect. A real one only reads at first."
            )
        elif not running and self._drawn is not live:
            self._drawn = live
            self._put(live, live.timeline(None))

    @property
    def _run(self) -> Run:
        if self.live is None:
            raise WorkbenchError("Connect to a rig first.")
        return self.live.run

    def _connect(self) -> None:
        def done(rig: Rig) -> None:
            self.rig, self.limits = rig, RigLimits(rig)
            self._limits.children, self._fold.selected_index = (
                [self.limits],
                None if rig.safety else 0,
            )
            self.inputs = self._entries(self._inputs, rig, rig.inputs, "", self._hold)
            self.setpoints = self._entries(
                self._setpoints, rig, rig.outputs, "Setpoint of ", self._aim
            )
            self.refresh()
            self._start()

        self._speed, self._is_lent = self.chooser.pace, isinstance(self.chooser.menu.value, Rig)
        self.start("Connecting", self.chooser.opener(), done, keeps_partial=True)

    def _entries(
        self, box: Any, rig: Rig, names: tuple[str, ...], lead: str, typed: Any
    ) -> dict[str, Entry]:
        look = "setpoint" if lead else "input"
        entries = {n: styled(Entry(lead + n, rig.device.units.get(n, "")), look) for n in names}
        for name, entry in entries.items():
            self.on(entry, partial(self._typed, entry, partial(typed, name)))
        box.children = [field(lead + label_of(rig, n), entry) for n, entry in entries.items()]
        return entries

    def _typed(self, entry: Entry, act: Any, value: Any) -> None:
        """A field is emptied at once, and shows in grey what is in force."""
        if isinstance(value, str):
            raise WorkbenchError(f"{entry.label} needs a number. Nothing was written.")
        with self.quietly():
            entry.value = None
        if value is not None:
            act(value)

    def _start(self) -> None:
        """By default at the sample time of the chosen model, if that is one of this rig."""
        rig, step, fit = self.rig, self.sample_time.value, self.study.chosen
        assert rig
        if step is None and fit and {*fit.model.outputs} <= {*rig.outputs}:
            step = on_rig_clock(fit.model.sample_time, fit.model.channels.units, rig.device)
        self.live = live = LiveRun(rig.start(step, speed=self._speed))
        threading.Thread(target=self._follow, args=(live,), daemon=True).start()
        self.refresh()

    def _disconnect(self) -> None:
        rig, self.rig = self.rig, None
        if rig and self._is_lent:  # It is the notebook's to close.
            rig.stop()
        elif rig:
            rig.close()
        self.refresh()

    def _allow(self) -> None:
        self.limits.apply()
        self._fold.selected_index = None
        self.refresh()
        self.say("Inputs may be written within these limits. Stop writes their safe values.")

    def _hold(self, name: str, value: float) -> None:
        self._run.hold({name: value})

    def _play(self) -> None:
        self._run.play(self.study.planned)

    def _steer(self) -> None:
        run, controller = self._run, self.controllers.value
        self.start("Handing over", lambda: run.steer(controller), keeps_partial=True)

    def _aim(self, name: str, value: float) -> None:
        if not isinstance(pilot := self._run.pilot, Steering):
            raise WorkbenchError("Press Automatic first. The setpoints start where the plant is.")
        self._run.steer(pilot.design, {name: value})

    def _keep(self) -> None:
        assert self.live
        said = self.live.hand_to(self.study)
        self.refresh()
        self.say(said)

    def _follow(self, live: LiveRun) -> None:
        """A picture that fails must not end the figures, nor hide the end of the run."""
        while not live.run.wait(REDRAW):
            if self.active:
                try:
                    drawing = live.timeline(self.study.chosen.model if self.study.chosen else None)
                except Exception as error:
                    drawing, live.remark = None, sentence(error)
                with PAGE:
                    if live.run.is_running:
                        self._put(live, drawing)
        with PAGE:
            self.refresh()

    def _put(self, live: LiveRun, drawing: Any) -> None:
        run, pilot = live.run, live.run.pilot
        steering = isinstance(pilot, Steering)
        for name, entry in self.inputs.items():
            entry.box.placeholder = f"{run.present.get(name, float('nan')):.4g}".replace("nan", "")
            entry.box.disabled = not (run.rig.safety and name in run.rig.safety.limits)
        for (name, entry), line in zip(
            self.setpoints.items(), self._setpoints.children, strict=True
        ):
            entry.box.placeholder = f"{pilot.setpoints.get(name, 0.0):.4g}"
            show(line, name in pilot.setpoints)
        self.automatic.button_style, self.manual.button_style = (
            "primary" * (steering == x) for x in (True, False)
        )
        mode = "Automatic" if steering else "Manual" if run.rig.safety else "Only reading"
        if isinstance(pilot, Player):
            mode = f"Playing sample {run.done:,} of {pilot.samples:,}"
        values = ", ".join(
            f"{label_of(run.rig, n)}: {run.present[n]:.4g}"
            for n in run.rig.outputs
            if n in run.present
        )
        title = f"{mode if run.is_running else 'Stopped'}. {values}"
        pace = f"{len(run.rows):,} samples, every {run.sample_time:g} {run.rows.units['time']}."
        file = f' They are written to "{run.rows.path}".' * bool(run.rows.path)
        if not (run.is_running or file or live.handed == len(run.rows)):
            file = " A new run replaces them, unless they are added to the study."
        self.text.value = (
            markup.tag("h4", title)
            + markup.paragraphs(
                [run.reason] * bool(run.reason), "sysid-error" if run.failed else "sysid-done"
            )
            + warning(*run.cautions)
            + markup.tag("p", f"{pace}{file} {live.remark}", "sysid-help")
        )
        self.picture.draw(drawing)
