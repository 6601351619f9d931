"""Reading the receipts of reply tails."""

from .host import Host
from .model import Model
from .probe import results_in, values


def receipts(model: Model, call: int = -1) -> list[dict]:
    """The receipts that a probe call returned to the model, without their wording."""
    returned = values(results_in(model.latest, call))
    return [{key: value for key, value in receipt.items() if key != "message"} for receipt in returned]


def settled(host: Host, registration_id: str = "sticker") -> tuple[str, str | None]:
    """The final status and reason of a registration, once the probe has heard of it."""
    receipt = host.log.json_after("event tail_settled", f'"{registration_id}"')
    return receipt["status"], receipt.get("reason")
