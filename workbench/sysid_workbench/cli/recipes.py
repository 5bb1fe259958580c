"""The options of ``fit`` that choose a family and its settings."""

from argparse import ArgumentParser, Namespace

from sysid_workbench.errors import WorkbenchError
from sysid_workbench.model.recipe import ModelRecipe
from sysid_workbench.registry.kinds import option
from sysid_workbench.registry.loading import plugin
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.study.settings import families, read_value

_NAMED = "structure na nb nk n_models clusterer validity local_model index_on layers trainer"


def add_to(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("model options").add_argument
    add("--family", help="by default, the first that takes the other options")
    add("--set", nargs="+", default=[], metavar="NAME=VALUE", help="any setting of the family")
    for kind in ("structure", "clusterer", "validity", "local-model"):
        add(f"--{kind}", metavar="PLUGIN", help="see the plugins command")
    for name, meaning in (("na", "output lags"), ("nb", "input lags"), ("nk", "input delay")):
        add(f"--{name}", type=int, nargs="+", help=f"{meaning}: one number, or one a channel")
    add(
        "--n-models",
        type=lambda text: int(text) if text.isdecimal() else text,
        help='a number, "auto", "count" or "aic"',
    )
    add("--index-on", nargs="+", metavar="VARIABLE", help='such as "pump[k-1]"')
    add("--layers", type=int, nargs="+", metavar="UNITS", help="fit a neural model")
    add("--trainer")


def chosen(options: Namespace) -> ModelRecipe | None:
    """The recipe; None if no model option is given."""
    given = {name: value for name in _NAMED.split() if (value := getattr(options, name))}
    given |= {n: given[n][0] for n in ("na", "nb", "nk") if len(given.get(n, ())) == 1}
    given |= {name: read_value(text) for name, _, text in (s.partition("=") for s in options.set)}
    if options.n_models is not None:
        given["n_models"] = options.n_models
    if not (given or options.family):
        return None
    needs = option(plugin("structure", given["structure"]), "needs") if "structure" in given else ()

    def misfit(name: str) -> tuple[int, int]:
        cls = families()[name]
        return len(set(needs) - set(option(cls, "offers"))), len(given.keys() - settings_of(cls))

    name = options.family or min(families(), key=misfit)
    declared = settings_of(families()[name]) if name in families() else given
    for unknown in sorted(given.keys() - declared):
        raise WorkbenchError(f"--{unknown.replace('_', '-')} is no option of a {name} model.")
    seed = {"seed": options.seed} if "seed" in declared else {}
    recipe: ModelRecipe = plugin("family", name, **seed | given)
    return recipe
