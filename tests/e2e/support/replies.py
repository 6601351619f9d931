"""A reply that is held open."""

from .model import say
from .waiting import Gate


def busy(host, model):
    """A client whose reply runs until the gate is opened."""
    gate = Gate()
    model.script(say("One moment", gate))
    client = host.connect()
    client.say("Hello")
    client.expect("text_delta")
    return client, gate
