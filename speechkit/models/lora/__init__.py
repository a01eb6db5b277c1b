"""The parts of a LoRA adapter, read without torch."""
