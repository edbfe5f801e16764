"""From a formula or a target to the number of parameters, and from that to the ratio."""
