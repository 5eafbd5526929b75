"""Drawn content: overlaid text and logos, slides, application windows and test cards."""

from functools import cache
from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image as Canvas
from PIL import ImageDraw, ImageFont

from vqa_rmu.types import Image
from weights.recipe.synthesis.clip import Generator, choose

Colour = tuple[int, ...]
WHITE, BLACK = (255, 255, 255), (0, 0, 0)
CHARACTERS = list("eeeettaaooiinnsshhrrddllcumwfgypbvkjxqz" + " " * 9 + "ATSIW0125.,:!?@#%-")
FONTS = (
    *("DejaVuSans", "DejaVuSans", "DejaVuSans-Bold", "DejaVuSans-BoldOblique", "DejaVuSansMono"),
    *("DejaVuSerif", "DejaVuSerif-Bold", "STIXGeneral", "STIXGeneralBol", "cmss10"),
)


@cache
def _load_font(name: str, size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf", f"{name}.ttf"), size)


def choose_colour(rng: Generator) -> Colour:
    grey, vivid = (int(rng.integers(256)),) * 3, tuple(rng.integers(256, size=3).tolist())
    primary = tuple((255 * rng.integers(2, size=3)).tolist())
    return choose(rng, [WHITE, WHITE, BLACK, grey, vivid, vivid, primary])


def _choose_contrasting(background: Colour, rng: Generator) -> Colour:
    colour, luma = choose_colour(rng), (0.3, 0.6, 0.1)
    if abs(np.dot(np.subtract(colour, background), luma)) > 90:
        return colour
    return BLACK if np.dot(background, luma) > 128 else WHITE


def _generate_text(rng: Generator, line_count: int, length: float) -> str:
    lengths = (max(length, 4) * rng.uniform(0.5, 1, line_count)).astype(int)
    text = "\n".join("".join(rng.choice(CHARACTERS, each)) for each in lengths)
    return text.upper() if rng.random() < 0.2 else text


def _draw_shape(draw: ImageDraw.ImageDraw, centre: Image, radius: float, rng: Generator) -> None:
    half = radius * rng.uniform(0.2, 1, 2)
    style = choose_colour(rng), choose(rng, [None, BLACK, WHITE]), int(rng.integers(1, 4))
    if rng.random() < 0.25:
        draw.polygon((centre + half * rng.uniform(-1.5, 1.5, (5, 2))).ravel().tolist(), *style)
    else:
        shape = choose(rng, [draw.ellipse, draw.rectangle])
        shape((*(centre - half), *(centre + half)), *style)


def draw_overlay(width: int, height: int, rng: Generator) -> tuple[Image, Image]:
    """Return an RGBA layer of subtitles, titles or logos, and the mask of their boxes."""
    layer, mask = Canvas.new("RGBA", (width, height)), Canvas.new("L", (width, height))
    draw, short_side = ImageDraw.Draw(layer), min(width, height)
    for _ in range(choose(rng, [1, 1, 1, 2, 3])):
        kind = choose(rng, ["subtitle", "subtitle", "title", "corner", "logo", "logo", "page"])
        colour = choose(rng, [WHITE, WHITE, (255, 230, 0), choose_colour(rng)])
        size, line_count = short_side * rng.uniform(0.035, 0.08), int(rng.integers(1, 3))
        centre = np.array([width / 2, height * choose(rng, [0.88, 0.85, 0.8, 0.7, 0.5, 0.15])])
        if kind == "title":
            size *= 2.3
        elif kind == "page":
            centre[1], size, line_count = height / 2, size * 0.7, int(rng.integers(4, 12))
        length = rng.uniform(0.6, 1.7) * width / size
        if kind in ("corner", "logo"):
            centre, line_count = rng.choice([0.11, 0.89], 2) * (width, height), 1
            length = int(rng.integers(3, 14))
        if kind == "logo":
            radius = short_side * rng.uniform(0.04, 0.15)
            for _ in range(rng.integers(1, 5)):
                _draw_shape(draw, centre + rng.normal(0, radius / 3, 2), radius, rng)
        text, position = _generate_text(rng, line_count, length), tuple(centre)
        font = _load_font(choose(rng, FONTS), max(round(size), 8))
        box = draw.multiline_textbbox(position, text, font, "mm", align="center")
        ImageDraw.Draw(mask).rectangle(box, 255)
        if rng.random() < 0.25:
            fill = (*_choose_contrasting(colour, rng), choose(rng, [130, 255]))
            draw.rectangle(np.add(box, (-8, -8, 8, 8)).tolist(), fill)
        outline = {"stroke_width": choose(rng, [0, 1, 2, round(size / 12)]), "stroke_fill": BLACK}
        draw.multiline_text(position, text, colour, font, "mm", align="center", **outline)  # type: ignore[arg-type]
    rgba = np.array(layer)
    return rgba, (np.array(mask) > 0) | (rgba[..., 3] > 0)


def draw_slide(width: int, height: int, photo: Image, rng: Generator) -> Image:
    """Return anything from a test card, or one word on a plain background, to a full page."""
    background = choose(rng, [WHITE, WHITE, (30, 30, 34), choose_colour(rng), choose_colour(rng)])
    page: Image = np.full((height, width, 3), background, np.float32)
    if (variate := rng.random()) < 0.2:
        page += np.linspace(0, 1, height)[:, None, None] * rng.normal(0, 40, 3)
    elif variate < 0.35:
        shape = rng.integers(1, 4), rng.integers(2, 9), 3
        fields = np.reshape([choose_colour(rng) for _ in range(shape[0] * shape[1])], shape)
        page = cv2.resize(fields.astype(np.float32), (width, height), interpolation=0)
    canvas = Canvas.fromarray(page.clip(0, 255).astype(np.uint8))
    draw, extent = ImageDraw.Draw(canvas), np.array([width, height])
    font_name, is_title = choose(rng, FONTS), rng.random() < 0.35
    if not is_title:
        if rng.random() < 0.4:
            _paste_image(canvas, photo, extent * rng.uniform(0, 0.5, 2), extent * 0.45, rng)
        for _ in range(rng.integers(5)):
            _draw_shape(draw, rng.random(2) * extent, min(extent) * rng.uniform(0.04, 0.4), rng)
    for block in range(1 if is_title else rng.integers(1, 4)):
        position = tuple(extent / 2 if is_title else rng.uniform(0.03, 0.5, 2) * extent)
        size = max(round(min(extent) * 0.02 * rng.uniform(1, 6 if block == 0 else 2.5)), 11)
        line_count = int(rng.integers(1, 3 if is_title else max(int(0.6 * height / size), 2)))
        text = _generate_text(rng, line_count, rng.uniform(0.2, 1.5) * width / size)
        colour, font = _choose_contrasting(background, rng), _load_font(font_name, size)
        draw.multiline_text(position, text, colour, font, "mm" if is_title else "la", size // 3)
    return np.array(canvas)


def draw_application(width: int, height: int, photo: Image, rng: Generator) -> Image:
    """Return an application window: toolbars and panels of small text around an image or text."""
    theme = choose(rng, [25, 40, 55, 235, 250]) + rng.integers(-5, 6, 3)
    canvas = Canvas.new("RGB", (width, height), choose(rng, [tuple(theme), BLACK, WHITE]))
    draw, size = (
        ImageDraw.Draw(canvas),
        max(round(min(width, height) * rng.uniform(0.016, 0.04)), 9),
    )
    font = _load_font(choose(rng, ["DejaVuSans", "DejaVuSansMono", "cmss10"]), size)
    left, right = (width * rng.uniform(0.12, 0.35, 2) * (rng.random(2) < (0.8, 0.3))).astype(int)
    top, bottom = 2 * size * rng.integers((1, 0), (4, 3))
    panels = [(0, 0, width, top), (0, top, left, height), (width - right, top, width, height)]
    panels.append((0, height - bottom, width, height))
    if (variate := rng.random()) < 0.5:
        grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
        plotted = cv2.applyColorMap(grey, int(rng.integers(12)))
        image = choose(rng, [photo, photo, np.dstack([np.maximum(grey, 100) - 100] * 3), plotted])
        extent_px = np.array([width - right - left, height - bottom - top])
        _paste_image(canvas, image, np.array([left, top]) + extent_px * 0.05, extent_px * 0.9, rng)
    elif variate < 0.85:
        panels.append((left, top, width - right, height - bottom))
    for x0, y0, x1, y1 in (panel for panel in panels if min(np.subtract(panel[2:], panel[:2])) > 0):
        background = tuple(np.clip(theme + rng.integers(-15, 16), 0, 255).tolist())
        background = choose_colour(rng) if rng.random() < 0.2 else background
        draw.rectangle((x0, y0, x1, y1), background)
        for y in range(y0 + size // 2, y0 + int((y1 - y0) * rng.uniform(0.3, 1)), 2 * size):
            x, length = x0 + size // 2, int((x1 - x0) * rng.uniform(0.3, 1))
            for _ in range(rng.integers(1, 6) * (rng.random() < 0.3)):
                _draw_shape(draw, np.array([x + size, y + size / 2]), size, rng)
                x += 2 * size
            if rng.random() < 0.3:
                draw.rectangle((x - 3, y - 3, x + length, y + size + 4), None, (128,) * 3)
            colour = _choose_contrasting(background, rng)
            draw.text((x, y), _generate_text(rng, 1, 1.5 * length / size), colour, font)
    return np.array(canvas)


def _paste_image(
    canvas: Canvas.Image, image: Image, corner: Image, extent_px: Image, rng: Generator
) -> None:
    """Applications magnify what they show, which is no distortion of the recording."""
    size = (extent_px * rng.uniform(0.5, 1, 2)).astype(int).clip(12)
    reduced = cv2.resize(image, (size // choose(rng, [1, 1, 1, 3, 6])).tolist(), interpolation=3)
    method = choose(rng, [cv2.INTER_NEAREST, cv2.INTER_CUBIC])
    upscaled = cv2.resize(reduced, size.tolist(), interpolation=method)
    canvas.paste(Canvas.fromarray(upscaled), tuple(corner.astype(int).tolist()))
