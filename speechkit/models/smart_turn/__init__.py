"""Smart Turn, which predicts whether a speaker has finished."""
