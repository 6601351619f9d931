"""The stand-in's former address, for the tests that still import it from here."""

from support.telegram import CHAT, STRANGER, TOKEN, BotApi, failure

__all__ = ["CHAT", "STRANGER", "TOKEN", "BotApi", "failure"]
