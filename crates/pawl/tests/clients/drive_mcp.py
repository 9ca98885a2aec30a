"""Uses `pawl mcp` through the official MCP SDK, as an agent would.

Usage: drive_mcp.py PAWL SCENARIO, in the project that the Rust test has made.
"""

import asyncio
import json
import os
import sys
import uuid
from pathlib import Path

from mcp import Client, MCPError, StdioServerParameters

READERS = {"state", "ready", "board", "log", "list_workflows", "check_workflow"}
READERS |= {"list_runs", "show_run", "read_run", "diff_run"}
WRITERS = {"open", "invite", "create", "depend", "approve", "claim", "verify"}
WRITERS |= {"deliver", "review", "accept", "return", "revoke", "start_run"}


def connect(token=None, *flags, mode="auto"):
    env = dict(os.environ, **({"PAWL_TOKEN": token} if token else {}))
    server = StdioServerParameters(command=sys.argv[1], args=["mcp", *flags], env=env)
    return Client(server, mode=mode)


async def call(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert not result.is_error, (tool, result)
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


async def refused(client, tool, /, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error, (tool, result)
    return result.structured_content["error"]


async def is_absent(client, tool):
    try:
        await client.call_tool(tool, {})
    except MCPError as error:
        return "no tool" in str(error)
    return False


def on(task):
    return {"task": task["task"], "version": task["version"], "key": uuid.uuid4().hex}


async def ledger():
    async with connect() as lead:
        assert (await refused(lead, "board"))["code"] == "token"
        await call(lead, "open", title="Greetings")
        ours = await call(lead, "invite", name="worker", key="1")
        theirs = await call(lead, "invite", name="reviewer", key="2")
        command = "grep hello greeting.txt"
        task = await call(lead, "create", objective="Greet", command=command, key="3")
        await call(lead, "approve", **on(task))

        # The reviewer speaks the protocol of older clients.
        async with (
            connect(ours["token"]) as worker,
            connect(theirs["token"], mode="legacy") as reviewer,
        ):
            await call(worker, "open")
            assert (await call(worker, "board"))["you"] == "worker"
            [task] = (await call(worker, "ready"))["tasks"]
            task = await call(worker, "claim", **on(task))
            task = await call(worker, "verify", **on(task))
            assert not task["receipt"]["passed"] and "greeting.txt" in task["output"]
            assert "`verify`" in (await refused(worker, "deliver", **on(task)))["hint"]

            Path("greeting.txt").write_text("hello\n")
            unconfined = await refused(worker, "verify", **on(task), no_sandbox=True)
            assert unconfined["code"] == "invalid"
            task = await call(worker, "verify", **on(task))
            task = await call(worker, "deliver", **on(task))

            marks = {"revision": 1, "requirements": "pass", "quality": "pass"}
            own = await refused(worker, "review", **on(task), **marks)
            assert own["code"] == "forbidden"
            [task] = (await call(reviewer, "board", stage="review"))["tasks"]
            assert (await call(reviewer, "log", task=task["task"]))["text"] == "hello\n"
            task = await call(reviewer, "review", **on(task), **marks)

        assert (await call(lead, "accept", **on(task)))["stage"] == "completed"
        records = (await call(lead, "state", task=task["task"]))["records"]
        assert {record["actor"] for record in records} == {"lead", "worker", "reviewer"}


async def runs():
    async with connect() as agent:
        tools = {tool.name: tool for tool in (await agent.list_tools()).tools}
        assert set(tools) == READERS | WRITERS
        assert {n for n, t in tools.items() if t.annotations.read_only_hint} == READERS

        listed = (await call(agent, "list_workflows"))["workflows"]
        assert {"fix", "greet"} <= {workflow["name"] for workflow in listed}
        assert (await call(agent, "check_workflow", name="greet"))["ok"]
        draft = await call(agent, "check_workflow", name="draft", text="nodez: {}")
        assert not draft["ok"] and draft["defects"][0]["line"] == 1

        start = {"workflow": "greet", "inputs": {"request": "Greet"}, "key": "once"}
        for name in ["answer", "answers", "model", "trust", "no_sandbox"]:
            error = await refused(agent, "start_run", **start, **{name: True})
            assert error["code"] == "invalid" and name in error["message"]
        by_path = await refused(
            agent, "start_run", workflow=".pawl/workflows/greet.yaml"
        )
        assert by_path["code"] == "not-found"
        run = (await call(agent, "start_run", **start))["id"]
        assert (await call(agent, "start_run", **start))["id"] == run

    # The run outlives the session that started it.
    async with connect(None, "--read-only") as reader:
        assert {tool.name for tool in (await reader.list_tools()).tools} == READERS
        for tool in [*WRITERS, "answer"]:
            assert await is_absent(reader, tool), tool

        shown = {"status": "running"}
        while shown["status"] == "running":
            shown = await call(reader, "show_run", run=run, wait=50, limit=2)
        assert shown["status"] == "waiting" and "person" in shown["next"], shown
        assert [wait["node"] for wait in shown["waits"]] == ["sign-off"]
        assert (len(shown["nodes"]), shown["next_offset"]) == (2, 2)
        assert [row["id"] for row in (await call(reader, "list_runs"))["runs"]] == [run]
        assert "+hello" in (await call(reader, "diff_run", run=run))["text"]
        check = await call(reader, "read_run", run=run, node="check")
        assert json.loads(check["text"])["counts"]["passed"] == 1
        asked = await call(reader, "read_run", run=run, node="review", file="prompt")
        assert "Is it polite?" in asked["text"]

    # The ledger's `approve` and `accept` do not reach a run, even for a lead.
    async with connect() as agent:
        await call(agent, "open")
        for tool in ["approve", "accept"]:
            await refused(agent, tool, task=run, version=1, key=tool)
        assert await is_absent(agent, "answer")


asyncio.run({"ledger": ledger, "runs": runs}[sys.argv[2]]())
