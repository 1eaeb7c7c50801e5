"""RetainDB as a memory provider."""
