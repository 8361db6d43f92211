"""The data model: errors, types, primitives, graphs, devices, traces and the Array."""
