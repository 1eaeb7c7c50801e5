"""Mem0 in this process. Importing these modules is cheap: the heavy libraries load in `warm_up`."""
