"""Say why the Hugging Face hub didn't supply a model."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from wazn.packages.errors import InputError

_DISK_ERRORS = (errno.ENOSPC, errno.EDQUOT, errno.EROFS, errno.EACCES)


@contextmanager
def explained(repo: str, revision: str) -> Iterator[None]:
    """Turn a failure of the hub's client into a message that names its cause."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # the client passes on its HTTP library's errors as they are
        if isinstance(error, OSError) and error.errno in _DISK_ERRORS:
            raise
        raise InputError(
            f"The model {repo} is not a file or folder here, and {_cause(error, revision)}"
        ) from error


def _cause(error: BaseException, revision: str) -> str:
    from huggingface_hub import errors

    # The client reports many refusals as "not in the cache", with the refusal as their cause.
    while isinstance(error, errors.LocalEntryNotFoundError) and error.__cause__:
        error = error.__cause__
    detail = str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__
    match error:
        case errors.HFValidationError():
            return "it is not a hub name. Those look like OWNER/NAME or OWNER/NAME@REVISION."
        case errors.OfflineModeIsEnabled():
            return "the hub's cache lacks all or part of it. Unset HF_HUB_OFFLINE to download it."
        case errors.GatedRepoError():
            return (
                "it is gated on the hub. Accept its terms on its page there, and then run "
                "`hf auth login`."
            )
        case errors.RepositoryNotFoundError():
            return (
                "the hub shows no model of that name. Check the spelling. If the model is "
                "private, run `hf auth login`."
            )
        case errors.RevisionNotFoundError():
            return f"on the hub it has no branch, tag or commit named {revision or 'main'}."
        case errors.HfHubHTTPError():
            return _refusal(error.response.status_code, error.server_message or detail)
    return f"the hub can't be reached ({detail}). Check the connection, and try again."


def _refusal(status: int, message: str) -> str:
    if status == 401:
        return "the hub rejects your access token (HTTP 401). Run `hf auth login` for a new one."
    if status == 403:
        return f"the hub, or a proxy on the way to it, forbids the download ({message})."
    if status == 429:
        return "the hub has had too many requests from you (HTTP 429). Try again in a few minutes."
    if status >= 500:
        return f"the hub is failing (HTTP {status}). Try again later."
    return f"the hub didn't supply it ({message})."
