"""Half, sub-groups and non-uniform work-groups, for devices that lack them."""
