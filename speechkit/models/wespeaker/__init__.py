"""WeSpeaker's speaker encoders, in ONNX."""
