"""`wazn pairs`: minimal pairs of Arabic agreement, from a treebank."""
