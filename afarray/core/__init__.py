"""The data model: errors, types, primitives, graphs, traces and the Array."""
