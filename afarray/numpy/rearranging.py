"""Functions that repeat, roll and take apart arrays."""

__all__: list[str] = []
