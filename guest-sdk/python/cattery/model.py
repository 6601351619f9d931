# mypy: disable-error-code="import-not-found"
"""Questions for the host's model. Needs the `model` grant."""

from dataclasses import dataclass

from wit_world.imports import model

from ._abi import call, optional_text, text


@dataclass(frozen=True)
class Answer:
    """What the model wrote, and the id of the child session."""

    text: str
    session: str


def ask(prompt: str, *, system: str | None = None, child: str | None = None, tools: bool = False) -> Answer:
    """Asks in a child session. `child` names one to continue; `tools` offers those of other plugins."""
    options = model.AskOptions(optional_text(system, "system"), optional_text(child, "child"), bool(tools))
    answer = call(model.ask, text(prompt, "prompt"), options)
    return Answer(answer.text, answer.session)
