"""Readers for the host tensors and API layouts in the clDNN vectors."""

from pitchspec.reference.layouts.catalogue import CATALOGUE


def describes(record, host):
    """Whether a host tensor agrees with all that the record states."""
    dims = [[axis, host.sizes[axis], pitch, host.lower[axis], host.upper[axis]] for axis, pitch in host.pitches.items()]
    whole = {"layout": host.layout, "dims": dims, "first": host.first, "view": host.view_offset, "physical": host.span}
    return record == {key: whole[key] for key in record}


def padding_is_allowed(record):
    """Judged from the padding column of the catalogue. The formats that it does not name take none."""
    layout = CATALOGUE.get(record["format"])
    lower, upper = ({axis for axis, n in record.get(side, {}).items() if n} for side in ("lower", "upper"))
    if layout is None:
        return not lower | upper
    return lower | upper <= set(layout.padded_axes) and not (layout.upper_only and lower)
