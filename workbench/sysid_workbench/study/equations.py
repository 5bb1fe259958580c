"""A study has one text of equations. It stands in for every setting that is named `qde`."""

from typing import Any

from sysid_workbench.registry.kinds import KINDS
from sysid_workbench.registry.loading import plugins
from sysid_workbench.registry.settings import settings_of
from sysid_workbench.selection.equations import SETTING as SETTING
from sysid_workbench.study.settings import Choice, Draft


def with_equations(kind: str, choice: Choice, text: str) -> Draft:
    """The settings of a plugin, with the text wherever it or one of its parts takes equations."""
    draft: dict[str, Any] = {
        name: Choice(value.name, with_equations(name, value, text))
        if name in KINDS and isinstance(value, Choice)
        else value
        for name, value in choice.settings.items()
    }
    cls = plugins(kind).get(choice.name)
    return {SETTING: text, **draft} if text and cls and SETTING in settings_of(cls) else draft


def without_equations(draft: Draft) -> tuple[Draft, list[str]]:
    """The draft without any text of equations, and the texts that it held."""
    rest, texts = {}, []
    for name, value in draft.items():
        if name == SETTING and isinstance(value, str):
            texts.append(value)
        elif isinstance(value, Choice):
            settings, inner = without_equations(value.settings)
            rest[name] = Choice(value.name, settings)
            texts += inner
        else:
            rest[name] = value
    return rest, texts


def superseding(text: str, earlier: str) -> str:
    """The new text, with the earlier one below it as comments, so that nothing typed is lost."""
    if not text.strip() or not earlier.strip():
        return text if text.strip() else earlier
    shorter, longer = sorted([text, earlier], key=len)
    if _active(text) == _active(earlier) and {*shorter.splitlines()} <= {*longer.splitlines()}:
        return longer
    comments = "".join(f"# {line}\n" for line in earlier.splitlines())
    return f"{text.rstrip()}\n\n# Your earlier text:\n{comments}"


def _active(text: str) -> list[str]:
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]
