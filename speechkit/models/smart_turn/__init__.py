"""Smart Turn, which hears whether a speaker has finished."""
