"""Functions that apply or choose among functions and arrays."""

__all__: list[str] = []
