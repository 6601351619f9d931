"""An echo server on the official Python SDK."""

from mcp.server import MCPServer

server = MCPServer("echo")


# The SDK would hand a plain function to a thread, which is slower.
@server.tool()
async def echo(value: str) -> str:
    """Returns its argument."""
    return value


if __name__ == "__main__":
    server.run()
