"""Talks to `recado mcp` through the official MCP SDK, and prints what it saw as JSON."""

import asyncio
import json
import os
from typing import Any

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.types import TextContent


async def call(session: ClientSession, tool: str, **arguments: object) -> dict[str, Any]:
    result = await session.call_tool(tool, arguments)
    (block,) = result.content
    assert isinstance(block, TextContent)
    return {"refused": bool(result.is_error), **json.loads(block.text)}


async def main() -> None:
    server = StdioServerParameters(command="recado", args=["mcp"], env=dict(os.environ))
    async with stdio_client(server) as streams, ClientSession(*streams) as session:
        greeting = await session.initialize()
        listed = await session.list_tools()
        seen = {
            "server": greeting.server_info.name,
            "tools": sorted(tool.name for tool in listed.tools),
            "wrong_type": await call(session, "wait", timeout_seconds=["soon"]),
            "oversized": await call(session, "send_message", to="oracle", text="x" * 300_000),
            "peers": await call(session, "list_peers"),
            "request": await call(session, "request", to="oracle", text="What is six times seven?"),
        }
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(main())
