"""The surfaces of generated pictures: studio backdrops, paint and shadows, and a camera's marks."""

import io

import numpy as np
import PIL.Image
import PIL.ImageChops
import PIL.ImageDraw
import PIL.ImageEnhance
import PIL.ImageFilter

from training.matting.hair import Array, Rng, between

Picture = PIL.Image.Image
Size = tuple[int, int]  # width and height


def _colour(rng: Rng) -> Array:
    grey = rng.uniform(0, 255)
    return grey + (rng.uniform(0, 255, 3) - grey) * rng.choice([0.1, 0.5, 1, 1])


def _shaded(rng: Rng, size: Size, colour: Array, spread: float) -> Picture:
    light = 1 + spread * rng.normal(size=(*rng.integers(1, 5, 2), 1))
    coarse = PIL.Image.fromarray((colour * light).clip(0, 255).astype(np.uint8))
    return coarse.resize(size, PIL.Image.Resampling.BICUBIC)


def studio(rng: Rng, size: Size) -> Picture:
    """A plain backdrop: often white, maybe unevenly lit, and maybe with a floor."""
    colour = rng.uniform(235, 262) + rng.normal(0, 2, 3) if rng.random() < 0.45 else _colour(rng)
    backdrop = _shaded(rng, size, colour, rng.choice([0, 0.02, 0.08]))
    if rng.random() < 0.2:
        floor = _shaded(rng, size, colour * 0.85 if rng.random() < 0.5 else _colour(rng), 0.05)
        backdrop.paste(floor, (0, round(size[1] * rng.uniform(0.55, 0.9))))
    return backdrop


def paint(rng: Rng, alpha: Picture, texture: Picture) -> Picture:
    """A surface for a part of a shape: coloured or textured, maybe lettered, and rounded."""
    surface = _shaded(rng, alpha.size, _colour(rng), rng.uniform(0, 0.25))
    surface = PIL.Image.blend(surface, texture, rng.choice([0, 0.15, 0.5, 1]))
    left, top, right, bottom = alpha.getbbox() or (0, 0, 1, 1)
    if rng.random() < 0.25:
        lines = ["".join(map(chr, rng.integers(65, 91, 6))) for _ in range(rng.integers(1, 4))]
        PIL.ImageDraw.Draw(surface).text(
            ((left + right) / 2, (top + bottom) / 2),
            "\n".join(lines),
            ("white", "black")[rng.integers(2)],
            anchor="mm",
            font_size=4 + (right - left) * rng.uniform(0.06, 0.17),
        )
    if rng.random() < 0.75:
        depth = rng.uniform(0.3, 1.4)
        rim = alpha.filter(PIL.ImageFilter.BoxBlur(between(rng, 3, 25)))
        rim = PIL.ImageChops.offset(rim, *rng.integers(-4, 5, 2).tolist())
        shade = rim.point(lambda value: depth * (255 - value))
        surface.paste("black" if rng.random() < 0.85 else "white", mask=shade)
    return surface


def cast_shadow(rng: Rng, backdrop: Picture, alpha: Picture) -> None:
    """Darken the backdrop behind a subject, or the floor under it."""
    bottom = (alpha.getbbox() or (0, 0, 1, 1))[3]
    if rng.random() < 0.5:
        move = (1, 0, rng.normal(0, 8), 0, 1, rng.normal(-4, 5))
    else:
        lean, squash = rng.normal(0, 2), rng.uniform(4, 12)
        move = (1, lean, -lean * bottom, 0, squash, bottom - squash * (bottom + 3))
    shadow = alpha.transform(alpha.size, PIL.Image.Transform.AFFINE, move)
    shadow = shadow.filter(PIL.ImageFilter.GaussianBlur(between(rng, 2, 12)))
    depth = rng.uniform(0.1, 0.6)
    backdrop.paste("black", mask=shadow.point(lambda value: depth * value))


def tinted(rng: Rng, picture: Picture) -> Picture:
    """With another exposure and white balance, and now and then in other colours or in grey."""
    if rng.random() < 0.1:
        bands = picture.split()
        picture = PIL.Image.merge("RGB", [bands[index] for index in rng.permutation(3)])
    gains = np.exp(rng.normal(0, 0.12) + rng.normal(0, 0.04, (3, 1)))
    levels = 255 * gains * np.linspace(0, 1, 256) ** np.exp(rng.normal(0, 0.2))
    return picture.point(levels.clip(0, 255).astype(int).ravel().tolist())


def photographed(rng: Rng, picture: Picture) -> Picture:
    """With a camera's saturation, blur and compression, which a subject and its ground share."""
    if rng.random() < 0.3:
        picture = PIL.ImageEnhance.Color(picture).enhance(max(rng.uniform(-0.5, 1.5), 0))
    if rng.random() < 0.2:
        picture = picture.filter(PIL.ImageFilter.BoxBlur(rng.uniform(0.2, 1)))
    if rng.random() < 0.5:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.uniform(40, 95)))
        picture = PIL.Image.open(file).convert("RGB")
    return picture
