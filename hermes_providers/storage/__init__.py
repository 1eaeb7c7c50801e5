"""All of the host's SQL, and all access to the memory files."""
