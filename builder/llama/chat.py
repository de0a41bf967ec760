"""What a model's chat template puts around a user's turn."""

from datetime import datetime

from wazn.builder.llama.native import llama
from wazn.packages.errors import InputError

_TURN = "wazn-user-turn"
_TODAY = datetime(2025, 1, 1)


def around_a_turn(template: str, bos: str, eos: str) -> tuple[str, str]:
    """The text before the user's words, and that between them and the model's answer."""
    if not template:
        raise InputError("the model has no chat template, so leave --chat out")
    try:
        # Today's date or a round of thinking would make states depend on more than the item.
        turn = [{"role": "user", "content": _TURN}]
        formatter = llama.llama_chat_format.Jinja2ChatFormatter(template, eos, bos)
        formatter.strftime_now = _TODAY.strftime
        text = formatter(messages=turn, enable_thinking=False, date_string="1 Jan 2025").prompt
        head, tail = text.split(_TURN)
    except Exception as error:  # a template is a program, and may raise anything
        raise InputError(f"the model's chat template fails: {error}") from error
    return head, tail
