"""Sections as a page, as files and in a terminal. Nothing here knows a kind of finding."""
