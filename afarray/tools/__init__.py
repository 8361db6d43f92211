"""Programs built on the public API: reports, comparisons and the demo."""
