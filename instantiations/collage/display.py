"""How a picture shows itself in a notebook. It is set from here, as drawing stands on the pictures."""

from instantiations.collage.pictures import Picture


def _as_png(picture: Picture) -> bytes:
    from instantiations.collage.drawing.files import png
    from instantiations.collage.drawing.pixels import draw

    return png(draw(picture, size=256))


Picture._repr_png_ = _as_png  # type: ignore[attr-defined]
