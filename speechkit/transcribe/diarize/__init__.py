"""Who spoke when, found before the words, so that it works with every recognizer."""
