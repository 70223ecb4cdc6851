"""The ground under a map, for whatever measures sizes on it."""

from segment.errors import InputError, warn
from segment.image.ground import Ground
from segment.image.source import Source


def ground_of(source: Source) -> Ground | None:
    """Return the true size of a map's pixels, or None if the source's spacing says it all."""
    if source.geometry.kind != "geotiff" or len(source.space) != 2:
        return None
    from segment.io.formats.map_grid import ground_under

    try:
        return ground_under(source)
    except InputError as error:  # without rasterio
        if source.unit is None:
            warn(f"sizes have no unit, as {error}")
        return None
