"""What both Whisper engines share: the checkpoint, its prompts and its replies."""
