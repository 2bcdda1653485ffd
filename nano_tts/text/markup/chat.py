"""What a chat model writes for its own use: control tokens, reasoning and calls to tools."""

import re

from nano_tts.text.characters import has_speech
from nano_tts.text.markup.tags import Block, Tag, closing_tag
from nano_tts.text.rules import word_set

_REASONING, _TOOL_CALL = "reasoning", "tool call"
_HOLDS = dict.fromkeys(
    word_set("think thinking thought thoughts reasoning scratchpad reflection thinking_process inner_monologue"),
    _REASONING,
) | dict.fromkeys(
    word_set("""
        tool_call tool_calls toolcall tool_use tool_code tool_request tool_response tool_result tool_results tool_output
        tool_outputs tool_calls_section function_call function_calls functioncall function_response function_results
    """),
    _TOOL_CALL,
)

# Any beginning of <|im_end|>, <turn|>, <start_of_turn>, [THINK] or ◁think▷, up to its closing bracket.
TOKEN_EXTENT = re.compile(r"<(?:[|｜][\w▁./:-]{0,40}+|\w{0,40}+)[|｜]?|\[/?[A-Z_]{0,20}+|◁/?[a-z]{0,12}+")
_TOKEN = re.compile(
    r"<[|｜]([\w▁./:-]+)[|｜]?>|<(start_of_turn)>|◁(/?think)▷|\[(/?(?:THINK|TOOL_[A-Z]+|INST)|EOS)\]|<(\w+)\|>"
)
# These tokens are followed by the name of a speaker or of a channel.
BEFORE_HEADER = word_set("im_start start start_header_id start_of_role start_of_turn turn channel")
HEADERS = word_set("assistant user system model tool ipython final analysis commentary thought")
HEADER_EXTENT = re.compile(r"[a-z]{0,10}+")
SUMMARY_EXTENT = re.compile(r"\s{0,20}+(?:<[a-z]{0,7}+(?:>[^<\n]{0,40}+)?)?")
_REASONING_SUMMARY = re.compile(
    r"\s*<summary>\W*(?:(?:thinking|reasoning)(?: process)?|thought (?:process|for \d.*)|思考过程|思考中)\W*",
    re.IGNORECASE,
)
_MESSAGE_END = re.compile(r"<\|(?:end|call|return|eom_id|eot_id)\|>|<channel\|>")
_TOKEN_BLOCKS = {
    "channel analysis": Block(_MESSAGE_END, _REASONING),
    "channel thought": Block(_MESSAGE_END, _REASONING),
    "channel commentary": Block(_MESSAGE_END, _TOOL_CALL),
    "python_tag": Block(_MESSAGE_END, _TOOL_CALL),
    # Mistral's has no closing token. It ends where its JSON does.
    "[tool_calls": Block(re.compile(r"[}\]](?<!\[ARGS\])(?= {0,8}[^\s,\]}\"\[]|\n\n|\n\w)|</s>"), _TOOL_CALL),
}
_FENCE_END = re.compile(r"\n {0,8}```")
_EDGE = re.compile(r"^(?:begin_of|start_of|begin|start)_|_(?:begin|start)$")


def token_name(typed: str) -> str | None:
    """In lower case. One that can only close a block begins with a slash."""
    if not (token := _TOKEN.fullmatch(typed)):
        return None
    name = "".join(token.groups("")).lower().replace("▁", "_")
    return "[tool_calls" if typed == "[TOOL_CALLS]" else "/" * bool(token[5]) + name


def token_block(name: str) -> Block | None:
    """The block that a token opens, such as <|begin_of_thought|> or <|tool_calls_begin|>."""
    stem = _EDGE.sub("", name)
    if not (holds := _TOOL_CALL if stem == "action" != name else _HOLDS.get(stem)):
        return _TOKEN_BLOCKS.get(name)
    closer = rf"[<\[◁][|｜]?(?:(?:/|end_(?:of_)?){stem}|{stem}_end)[|｜]?[>\]▷]|<{stem}\|>".replace("_", "[_▁]")
    return Block(re.compile(closer, re.IGNORECASE), holds)


def tag_block(tag: Tag) -> Block | None:
    name = tag.name.rpartition(":")[2]
    holds = _TOOL_CALL if name in ("function", "invoke") and tag.attributes else _HOLDS.get(name)
    return Block(closing_tag(name), holds) if holds else None


def details_block(tag: Tag, following: str) -> Block | None:
    """Chat pages fold reasoning away in this element, and say so by its type or in its summary."""
    kind = tag.attributes.get("type") or tag.attributes.get("class", "")
    holds = _TOOL_CALL if kind == "code_interpreter" else _HOLDS.get(kind)
    holds = holds or (_REASONING if _REASONING_SUMMARY.fullmatch(following) else None)
    return Block(closing_tag("details"), holds) if holds else None


def fenced_block(language: str) -> Block | None:
    return Block(_FENCE_END, _HOLDS[language]) if language in _HOLDS else None


def cut_off(opener: str, rest: str, block: Block) -> str | None:
    """The notice for a block that is never closed. A call that ends with its JSON is whole."""
    rest = rest.strip()
    if not has_speech(rest) or (block.holds == _TOOL_CALL and rest.endswith(("}", "}]"))):
        return None
    return (
        f"The last {len(rest):,} characters were left out as a model's unfinished {block.holds}: they follow "
        f"a {opener[:40]} tag that is never closed. To have them spoken, remove the tag."
    )
