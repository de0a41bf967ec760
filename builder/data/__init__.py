"""From a table of words to items, with their groups, splits and prompts."""
