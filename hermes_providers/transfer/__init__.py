"""Moving memory: to and from a file, and from one provider to another."""
