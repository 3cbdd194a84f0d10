"""Fonts for labels in a script that the figures' own font lacks, such as Chinese."""

import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from matplotlib import font_manager
from matplotlib.text import Text


def add_fonts(labels: Sequence[Text]) -> str:
    """Draws the labels with this machine's fonts. Returns a note if those are not enough."""
    own = font_manager.get_font(font_manager.findfont(labels[0].get_fontproperties()))
    characters = {character for label in labels for character in label.get_text()}
    missing = {c for c in characters if c.isprintable() and not own.get_char_index(ord(c))}
    families = [own.family_name]
    # Matplotlib's own list of fonts would lack one that the user installs after our note.
    paths = font_manager.findSystemFonts() if missing else []
    for path in sorted(paths, key=lambda path: ("Regular" not in path, path)):
        with suppress(RuntimeError, OSError):  # Not a font that Matplotlib can draw.
            font = font_manager.get_font(path)
            drawn = {character for character in missing if font.get_char_index(ord(character))}
            if drawn and "LastResort" not in path:  # That one has a box for every character.
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                missing -= drawn
    for label in labels:
        label.set_fontfamily(families)
    if not missing:
        return ""
    scripts = sorted({unicodedata.name(character, "other").split()[0] for character in missing})
    return (
        f"Some labels show as boxes, since a font for {', '.join(scripts)} characters is missing. "
        "Install one, such as Noto Sans for that script, and run `entleak figures` on this study."
    )
