"""The stack and split families."""

__all__: list[str] = []
