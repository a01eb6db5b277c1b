"""The servers and the realtime caller that tests and measurements share."""
