"""A study on disk: parts in a folder while it runs, and one HDF5 file when it is done."""
