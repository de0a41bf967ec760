"""The bundle: items, hidden states and their provenance in one HDF5 file."""

from wazn.packages.bundle.contents import Contents, Tokens
from wazn.packages.bundle.opening import load_bundle, open_bundle
from wazn.packages.bundle.reader import Bundle
from wazn.packages.bundle.views import BLOCK_SITES, Position, Site, View
from wazn.packages.bundle.writer import BundleWriter, write_bundle

__all__ = [
    "BLOCK_SITES",
    "Bundle",
    "BundleWriter",
    "Contents",
    "Position",
    "Site",
    "Tokens",
    "View",
    "load_bundle",
    "open_bundle",
    "write_bundle",
]
