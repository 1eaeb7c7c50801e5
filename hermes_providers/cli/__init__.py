"""The command line. Commands parse, call the API and print."""
