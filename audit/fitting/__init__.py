"""From tasks to evidence: all that is measured on the states, which nothing else reads."""
