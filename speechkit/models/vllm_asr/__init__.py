"""Every recognizer that vLLM serves but Whisper: Qwen3-ASR, Voxtral, Granite and others."""
