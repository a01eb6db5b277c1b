"""The one entry to every task, and the models that it loads."""
