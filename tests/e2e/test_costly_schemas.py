"""Schemas are checked on the host, so a plugin's must not be able to keep it busy or fill its memory."""

import json

import pytest

from support.handmade import handmade, with_tools

NESTED = json.loads('{"a":' * 50 + "{}" + "}" * 50)
DOUBLING = {
    "$ref": "#/$defs/0",
    "$defs": {
        **{str(level): {"anyOf": [{"$ref": f"#/$defs/{level + 1}"}] * 2} for level in range(60)},
        "60": {"required": ["x"]},
    },
}
RECURSIVE = {"properties": {"a": {"anyOf": [{"$ref": "#", "required": [name]} for name in "xyz"]}}}
WIDE = {"properties": {"a": {"items": {"allOf": [{"not": {"const": number}} for number in range(1, 2000)]}}}}
PATTERN = {"properties": {"a": {"pattern": "([ab]{500}){80}c|a[ab]{20}d"}}}


@pytest.mark.parametrize(
    ("schema", "arguments", "cause"),
    [
        pytest.param(DOUBLING, {}, "does not allow", id="references that double"),
        pytest.param(RECURSIVE, NESTED, "does not allow", id="recursion"),
        pytest.param(WIDE, {"a": [0] * 200_000}, "too many steps", id="many branches for many items"),
        pytest.param(PATTERN, {"a": "ab" * 500_000}, "too many steps", id="a large pattern for a long text"),
    ],
)
def test_a_check_that_would_not_end_is_given_up(start_host, schema, arguments, cause):
    host = start_host(plugins={"costly": handmade(with_tools(tool=schema))})
    before = host.process.memory_mib("VmHWM")

    error = host.call("costly", "tool", arguments).json()["error"]

    assert error["code"] == "invalid_arguments"
    assert cause in error["message"]
    assert host.process.memory_mib("VmHWM") - before < 150


def test_settings_cannot_hold_up_the_start(start_host):
    settings = {"properties": {"a": {**RECURSIVE["properties"]["a"], "default": NESTED}}}

    plugin = start_host(plugins={"costly": handmade({"handlers": [], "settings": settings})}).plugin("costly")

    assert plugin["state"] == "failed"
    assert "its settings are wrong" in plugin["error"]


def test_many_large_patterns_are_refused(start_host):
    schema = {"properties": {str(number): {"pattern": f"\\p{{L}}{{60}}|{number}"} for number in range(1000)}}

    host = start_host(plugins={"costly": handmade(with_tools(tool=schema))})

    assert "schema is invalid" in host.plugin("costly")["error"]
    assert host.process.memory_mib("VmHWM") < 300


def test_ordinary_schemas_take_the_largest_arguments(start_host):
    row = {"properties": {"n": {"type": "integer", "minimum": 0}}, "required": ["n"], "additionalProperties": False}
    fields = {
        "rows": {"items": {"anyOf": [{"type": "null"}, {"$ref": "#/$defs/row"}]}},
        "data": {"type": "string", "pattern": "^[A-Za-z0-9+/]*={0,2}$"},
        "name": {"type": "string", "pattern": "^\\p{L}{1,64}$"},
    }
    tools = {name: {"properties": {name: schema}, "$defs": {"row": row}} for name, schema in fields.items()}
    host = start_host(plugins={"usual": handmade(with_tools(**tools), "fine", pages=80)})
    arguments = {"rows": [{"n": 1}] * 400_000, "data": "QUJD" * 1_000_000, "name": "Zoë"}

    answers = [host.call("usual", name, {name: value}).json() for name, value in arguments.items()]

    assert answers == [{"result": "fine"}] * 3
