"""The bundle: items, hidden states and their provenance in one HDF5 file."""

from wazn.packages.bundle.contents import Contents, Tokens
from wazn.packages.bundle.reader import Bundle, open_bundle
from wazn.packages.bundle.writer import BundleWriter, write_bundle

__all__ = ["Bundle", "BundleWriter", "Contents", "Tokens", "open_bundle", "write_bundle"]
