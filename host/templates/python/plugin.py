"""Greets people."""

from cattery import llm_tool


@llm_tool
def hello(name: str) -> str:
    """Greet someone by name.

    Args:
        name: Who to greet.
    """
    return f"Hello, {name}!"
