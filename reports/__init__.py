"""From findings to JSON, HTML, tables and figures. No statistics are computed here."""
