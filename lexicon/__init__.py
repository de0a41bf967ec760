"""Arabic: spellings, roots, and the real words of the CAMeL morphology database."""
