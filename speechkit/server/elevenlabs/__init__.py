"""ElevenLabs' dialect: text streamed in over a WebSocket, and the routes around it."""
