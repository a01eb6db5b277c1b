"""Tools for developers, with a folder for each job."""
