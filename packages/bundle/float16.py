"""A copy of a bundle with its states in float16."""

from dataclasses import replace
from pathlib import Path

from wazn.packages.bundle.copying import contents_of, copy_behaviour, copy_states
from wazn.packages.bundle.reader import Bundle
from wazn.packages.bundle.writer import write_bundle
from wazn.packages.errors import InputError


def write_float16(bundle: Bundle, output: Path) -> None:
    """Its provenance gains `derived_from`, the digest by which reports know the original."""
    provenance = {"derived_from": bundle.digest, **bundle.provenance}
    contents = replace(contents_of(bundle), provenance=provenance, dtype="<f2")
    try:
        with write_bundle(output, contents) as writer:
            copy_behaviour(bundle, writer, {})
            copy_states(bundle, writer)
    except InputError as error:
        raise InputError(
            f"{bundle.path} can't be stored in float16, which ends at 65,504. {error}"
        ) from error
