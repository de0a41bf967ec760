"""Requests to the Hugging Face hub that give up on a stall, and outlast a passing fault."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

log = logging.getLogger(__name__)

_WAITS = (1, 2, 4)
"""The seconds before each further try, unless the hub asks for others."""


@contextmanager
def hub_request(url: str) -> Iterator[Any]:
    """A successful response, whose body is yet to be read."""
    from huggingface_hub import constants
    from huggingface_hub.utils import build_hf_headers, hf_raise_for_status, http_stream_backoff

    with http_stream_backoff(
        "GET",
        url,
        headers=build_hf_headers(),
        timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT,
        max_retries=len(_WAITS),
        base_wait_time=_WAITS[0],
    ) as response:
        hf_raise_for_status(response)
        yield response


def hub_download(repo: str, file: str, revision: str) -> str:
    """A file's path in the hub's cache. An empty revision is the main branch."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import HfHubHTTPError

    for wait in _WAITS:
        try:
            return hf_hub_download(repo, file, revision=revision or None)
        except HfHubHTTPError as error:
            # The client itself tries again after every passing fault but this one.
            if (status := error.response.status_code) < 500:
                raise
            log.info("The hub failed to send %s (HTTP %d), so it is asked again.", file, status)
            time.sleep(wait)
    return hf_hub_download(repo, file, revision=revision or None)
