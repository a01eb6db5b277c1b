"""A chat model behind any server that speaks OpenAI's chat completions."""
