"""From findings to a page, tables and figures. No statistics are computed here."""
