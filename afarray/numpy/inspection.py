"""What the array API standard lets a program ask of the namespace."""

__all__: list[str] = []
