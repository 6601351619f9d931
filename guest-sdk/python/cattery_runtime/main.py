"""The component's exports."""

import dataclasses
import json
import sys

from cattery import Context, ErrorCode, HostError, HostReply, ToolError, _abi, _docstrings, _json, manifest
from cattery.results import lower_result

from . import snapshot, tracebacks

_plugin = snapshot.load_plugin()
_manifest = _json.encode(
    {
        "description": _docstrings.parse(_plugin.__doc__).summary,
        **manifest.details,
        "handlers": [handler.declaration for handler in manifest.handlers],
    }
)
_handlers = {(each.declaration["kind"], each.declaration["name"]): each.invoke for each in manifest.handlers}
_context_keys = [field.name for field in dataclasses.fields(Context) if field.name != "host_reply"]


class Handlers:
    """The toolchain finds this class by its name."""

    def describe(self) -> str:
        return _manifest

    def handle(self, kind: str, name: str, input: str, context: str, reply: HostReply | None) -> _abi.handlers.Output:
        code: ErrorCode = "failed"
        try:
            snapshot.wake()
            if (kind, name) not in _handlers:
                raise ToolError(f"there is no {kind} named {name}", "not_found")
            known = json.loads(context)
            ctx = Context(**{key: known.get(key) for key in _context_keys}, host_reply=reply)
            return lower_result(_handlers[kind, name](ctx, json.loads(input)))
        except ToolError as error:
            code, message = error.code, str(error)
        except HostError as error:
            sys.stderr.write(tracebacks.render(error))
            message = error.message
        except MemoryError:
            # Rendering a traceback would need the memory that the failed frames still hold.
            message = "trap: MemoryError"
        except BaseException as error:
            sys.stderr.write(tracebacks.render(error))
            message = f"trap: {tracebacks.headline(error)}"
        finally:
            sys.stdout.flush()
        message = message.encode(errors="replace").decode()
        raise _abi.Err(_abi.types.Error(_abi.case(_abi.types.ErrorCode, code), message))


snapshot.seal()
