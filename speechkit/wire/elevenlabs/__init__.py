"""ElevenLabs' requests to speak."""
