"""Remember what a database has answered, for as long as the database is in use."""

from collections.abc import Callable, Hashable
from functools import wraps
from weakref import WeakKeyDictionary

from wazn.lexicon.camel import Camel


def remembered[*Question, Answer](
    ask: Callable[[Camel, *Question], Answer],
) -> Callable[[Camel, *Question], Answer]:
    """Like `functools.cache`, which would keep the database's 400 MB alive for good."""
    answers: WeakKeyDictionary[Camel, dict[Hashable, Answer]] = WeakKeyDictionary()

    @wraps(ask)
    def recall(camel: Camel, /, *question: *Question) -> Answer:
        known = answers.setdefault(camel, {})
        if question not in known:
            known[question] = ask(camel, *question)
        return known[question]

    return recall
