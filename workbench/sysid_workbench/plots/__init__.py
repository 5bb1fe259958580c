"""Matplotlib figures of data, models and qualitative behaviours, made without pyplot."""

from sysid_workbench.plots.alarms import plot_alarms
from sysid_workbench.plots.charts import plot_chart, plot_curves, plot_memberships, plot_regime_map
from sysid_workbench.plots.diagnostics import plot_learning, plot_orders, plot_residuals
from sysid_workbench.plots.frequency import plot_bode, plot_distortion, plot_poles
from sysid_workbench.plots.loop import plot_loop, plot_plan
from sysid_workbench.plots.regimes import (
    plot_clusters,
    plot_regime_now,
    plot_regimes,
    plot_validities,
)
from sysid_workbench.plots.responses import (
    plot_process_summary,
    plot_steady_curve,
    plot_step_response,
)
from sysid_workbench.plots.search import plot_depths, plot_search
from sysid_workbench.plots.series import plot_data, plot_errors, plot_outputs, plot_states
from sysid_workbench.plots.style import png

__all__ = [
    "plot_alarms",
    "plot_bode",
    "plot_chart",
    "plot_clusters",
    "plot_curves",
    "plot_data",
    "plot_depths",
    "plot_distortion",
    "plot_errors",
    "plot_learning",
    "plot_loop",
    "plot_memberships",
    "plot_orders",
    "plot_outputs",
    "plot_plan",
    "plot_poles",
    "plot_process_summary",
    "plot_regime_map",
    "plot_regime_now",
    "plot_regimes",
    "plot_residuals",
    "plot_search",
    "plot_states",
    "plot_steady_curve",
    "plot_step_response",
    "plot_validities",
    "png",
]
