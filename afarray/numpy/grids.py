"""Index grids, diagonals and triangles."""

__all__: list[str] = []
