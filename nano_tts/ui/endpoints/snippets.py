"""The examples under "Use via API". Gradio's own send no credentials, and the one for curl fails in Bash."""

import json
import shlex
from typing import Any

from nano_tts.settings import Settings

# They name no voice, since the voices depend on the engine.
_EXAMPLES: dict[str, dict[str, Any]] = {"speak": {"text": "Hello from Nano TTS.", "speed": 1.0}, "voices": {}}


def snippets(name: str, root_url: str, space_id: str | None, settings: Settings) -> dict[str, str]:
    """The code for each tab, by Gradio's name for it. `root_url` ends with a slash."""
    source = space_id or root_url
    return {
        "python": _python(name, source, settings),
        "javascript": _javascript(name, source, settings),
        "bash": _curl(name, root_url, settings),
        "cli": _cli(name, source, settings),
    }


def _python(name: str, source: str, settings: Settings) -> str:
    login = _credentials(settings, ', headers={"Authorization": "Bearer KEY"}', ', auth=("USER", "PASSWORD")')
    arguments = [f"{argument}={json.dumps(value)}," for argument, value in _EXAMPLES[name].items()]
    clone = ['# clip=handle_file("my-voice.wav"),'] if name == "speak" else []
    lines = [
        f"from gradio_client import Client{', handle_file' if clone else ''}",
        "",
        f"client = Client({json.dumps(source)}{login})",
        "result = client.predict(",
        *(f"    {line}" for line in (*arguments, *clone, f'api_name="/{name}",')),
        ")",
        "print(result)",
    ]
    return "\n".join(lines)


def _javascript(name: str, source: str, settings: Settings) -> str:
    login = _credentials(settings, ', { headers: { Authorization: "Bearer KEY" } }', ', { auth: ["USER", "PASSWORD"] }')
    lines = [
        'import { Client } from "@gradio/client";',
        "",
        f"const client = await Client.connect({json.dumps(source)}{login});",
        f'const result = await client.predict("/{name}", {json.dumps(_EXAMPLES[name])});',
        "console.log(result.data);",
    ]
    return "\n".join(lines)


def _curl(name: str, root_url: str, settings: Settings) -> str:
    curl = "curl -sS" + _credentials(settings, ' -H "Authorization: Bearer KEY"', " -u USER:PASSWORD")
    lines = [
        f"API={shlex.quote(f'{root_url}gradio_api')}",
        f'EVENT_ID=$({curl} "$API/call/v2/{name}" -H "Content-Type: application/json" \\',
        f"  -d {shlex.quote(json.dumps(_EXAMPLES[name]))} | cut -d '\"' -f 4)",
        f'RESULT=$({curl} "$API/call/{name}/$EVENT_ID")',
        'echo "$RESULT"',
    ]
    if name == "speak":
        lines += [
            'FILE=$(echo "$RESULT" | grep \'"path"\' | cut -d \'"\' -f 4)',
            f'{curl} --fail "$API/file=$FILE" -o speech.wav',
        ]
    return "\n".join(lines)


def _cli(name: str, source: str, settings: Settings) -> str:
    login = _credentials(settings, " --token KEY", "  # It cannot log in: start the server with --api-key too.")
    # The page puts `gradio` or `hf gradio` in place of {command}.
    return f"{{command}} predict {shlex.quote(source)} /{name} {shlex.quote(json.dumps(_EXAMPLES[name]))}{login}"


def _credentials(settings: Settings, for_key: str, for_login: str) -> str:
    return for_key if settings.api_key else for_login if settings.auth else ""
