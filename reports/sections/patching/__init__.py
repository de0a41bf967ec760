"""What happens to a model's answer when its states are changed?"""

from wazn.reports.sections.patching import erasure, slots, swaps

SECTIONS = (swaps.section, slots.section, erasure.section)
