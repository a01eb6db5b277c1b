"""What a caller is told about a request that succeeded."""


class Warnings(list[str]):
    """Messages in the order in which they arose, each once."""

    def add(self, *messages: str) -> None:
        for message in messages:
            if message not in self:
                self.append(message)
