"""What happens to a model's answer when its states are changed?"""

from wazn.reports.sections.patching import directions, erasure, slots, swaps

SECTIONS = (swaps.section, directions.section, slots.section, erasure.section)
