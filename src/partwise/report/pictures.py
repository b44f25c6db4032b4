"""Pictures of frames, objects and plans."""

import io
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from PIL import Image, ImageDraw, PngImagePlugin
from scipy.ndimage import maximum_filter
from torch import Tensor

from partwise.core.files import MARK
from partwise.core.objects import Objects

SIDE, GAP, CAPTION = 150, 6, 18
"""Pixels: a frame's longer side, the space between two, and the room for a caption."""

FINER = 3
"""Lines are drawn this much larger and then shrunk, which smooths them."""

STEP_MILLISECONDS, END_MILLISECONDS = 350, 1500
MOST_NUMBERED = 16
SLOT_COLOURS = colormaps["tab10"](np.arange(10), bytes=True)[:, :3]


def slot_colour(slot: int) -> tuple[int, ...]:
    return tuple(SLOT_COLOURS[slot % len(SLOT_COLOURS)].tolist())


def enlarged(frame: np.ndarray, caption: str | None = None, side: int = SIDE) -> Image.Image:
    """frame [H,W,3] at the size at which frames are shown."""
    scale = side / max(frame.shape[:2])
    size = max(round(frame.shape[1] * scale), 1), max(round(frame.shape[0] * scale), 1)
    image = Image.fromarray(frame).resize(size, Image.Resampling.NEAREST if scale > 1 else Image.Resampling.BOX)
    if np.asarray(image)[0].min() > 240:  # a white table would melt into the page
        ImageDraw.Draw(image).rectangle(
            (0, 0, image.width - 1, image.height - 1), outline="silver", width=max(side // SIDE, 1)
        )
    return image if caption is None else captioned(image, caption)


def captioned(image: Image.Image, caption: str) -> Image.Image:
    whole = Image.new("RGB", (image.width, image.height + CAPTION), "white")
    whole.paste(image, (0, CAPTION))
    ImageDraw.Draw(whole).text((1, 1), caption, "black", font_size=12)
    return whole


def with_objects(frame: np.ndarray, scene: Objects) -> Image.Image:
    """The frame dimmed, with each slot of scene [K] tinted, and numbered where there is room."""
    assert scene.masks is not None
    picture, slots = 0.35 * frame.mean(-1, keepdims=True).repeat(3, -1), scene.present.nonzero()[:, 0].tolist()
    for slot in slots:
        picture += scene.masks[slot].numpy()[..., None] * (np.array(slot_colour(slot)) - picture)
    image = enlarged(picture.astype(np.uint8))
    pen, scale = ImageDraw.Draw(image), SIDE / max(frame.shape[:2])
    for slot in slots if len(slots) <= MOST_NUMBERED else ():
        centre = tuple(((scene.position[slot] + 0.5) * scale).tolist())
        pen.text(centre, str(slot), "white", anchor="mm", font_size=12, stroke_width=1, stroke_fill="black")
    return image


def with_keypoints(
    frame: np.ndarray, scene: Objects, adjacency: Tensor, arrow: Tensor | None = None, side: int = SIDE
) -> Image.Image:
    """The frame with the keypoints of scene [K], the likely edges of adjacency [K,K], and an arrow [2,2] in pixels."""
    image = enlarged(frame, side=FINER * side)
    pen, scale = ImageDraw.Draw(image), FINER * side / max(frame.shape[:2])
    spots = ((scene.position + 0.5) * scale).tolist()
    for receiver, sender in (adjacency >= 0.5).nonzero().tolist():
        pen.line([*spots[receiver], *spots[sender]], "dimgrey", 2)
    for slot in scene.present.nonzero()[:, 0].tolist():
        pen.circle(spots[slot], 2 * FINER, "white", "black", 2)
    if arrow is not None:
        tail, tip = (complex(*point) for point in ((arrow + 0.5) * scale).tolist())
        back = 5 * FINER * np.exp(1j * np.angle(tail - tip))
        for end in (tail, tip + back * np.exp(0.5j), tip + back * np.exp(-0.5j)):
            pen.line([tip.real, tip.imag, end.real, end.imag], "red", 2 * FINER)
    return image.reduce(FINER)


def colours_of(frames: np.ndarray, scenes: Objects) -> np.ndarray:
    """frames [B,H,W,3] with their scenes [B,K] -> [N,3] from 0 to 1: the mean colour of each slot that is present."""
    assert scenes.masks is not None
    masks, there = scenes.masks.numpy(), scenes.present.numpy()
    totals = np.einsum("bkhw,bhwc->bkc", masks, frames / 255)[there]
    return (totals / masks.sum((2, 3))[there, None].clip(1e-6)).clip(0, 1)


def imagined(
    frame: np.ndarray, scene: Objects, future: Objects, backdrop: np.ndarray, on_top: np.ndarray | None = None
) -> list[np.ndarray]:
    """Frames of future [T,K]: the objects of scene [K] are cut out of `frame` and moved to where they are predicted.

    on_top [T,K,K] says which stand on which.
    """
    assert scene.masks is not None
    source, masks = Image.fromarray(frame), [Image.fromarray(mask) for mask in (scene.masks * 255).byte().numpy()]
    empty, frames = np.where(_covered(scene)[..., None], backdrop, frame), []
    for step, position in enumerate(future.position[:, : scene.slots]):
        down = position[:, 1].numpy()
        base = down if on_top is None else np.where(on_top[step], down, down[:, None]).max(1)
        canvas, shifts = Image.fromarray(empty), (position - scene.position).round().int().tolist()
        for slot in np.lexsort((-down, base)).tolist():  # lower in the picture is nearer, but for the tops of towers
            canvas.paste(source, tuple(shifts[slot]), masks[slot])
        frames.append(np.asarray(canvas))
    return frames


def backdrop_of(frames: np.ndarray, scenes: Objects) -> np.ndarray:
    """frames [B,H,W,3] with their scenes [B,K] -> [H,W,3]: each pixel's mean where no object covers it."""
    free = ~_covered(scenes)[..., None]
    total, count = (frames * free).sum(0), free.sum(0)
    return np.where(count > 0, total / count.clip(1), total.sum((0, 1)) / max(count.sum(), 1)).astype(np.uint8)


def _covered(scenes: Objects) -> np.ndarray:
    """[...,K] -> [...,H,W] bool, with a pixel to spare for blurred edges."""
    assert scenes.masks is not None
    return maximum_filter((scenes.masks.sum(-3) > 0.1).numpy(), 3, axes=(-2, -1))


def sheet(rows: Sequence[Sequence[Image.Image]]) -> Image.Image:
    width, height = (max(image.size[axis] for row in rows for image in row) + GAP for axis in (0, 1))
    whole = Image.new("RGB", (max(map(len, rows)) * width - GAP, len(rows) * height - GAP), "white")
    for down, row in enumerate(rows):
        for across, image in enumerate(row):
            whole.paste(image, (across * width, down * height))
    return whole


def as_png(image: Image.Image) -> bytes:
    details, buffer = PngImagePlugin.PngInfo(), io.BytesIO()
    details.add_text("Comment", MARK)
    image.save(buffer, "PNG", pnginfo=details)
    return buffer.getvalue()


def plan_animation(frames: Sequence[np.ndarray], goal: np.ndarray, kind: str) -> bytes:
    """A GIF of the frames beside their goal. `kind` says whether they are real or imagined."""
    sheets = [
        sheet([[enlarged(frame, f"{kind}: step {step} of {len(frames) - 1}"), enlarged(goal, "goal")]])
        for step, frame in enumerate(frames)
    ]
    return as_gif(sheets, STEP_MILLISECONDS)


def as_gif(images: Sequence[Image.Image], milliseconds: int) -> bytes:
    first, *rest = images
    durations, buffer = [milliseconds] * len(rest) + [END_MILLISECONDS], io.BytesIO()
    first.save(buffer, "GIF", save_all=True, append_images=rest, duration=durations, loop=0, comment=MARK)
    return buffer.getvalue()
