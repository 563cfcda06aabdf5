# SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause
"""A bar chart of ratios, as plain SVG."""

from collections.abc import Sequence
from html import escape

from figures import CARDS, Figure

_COLOURS = dict(zip(CARDS, ("#1f5fa8", "#e08a1e")))
_LEFT, _TOP, _SCALE, _BAR, _GAP = 250, 58, 400, 11, 8
_ROW = len(CARDS) * _BAR + _GAP


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{style}>{escape(text)}</text>'


def _box(x: float, y: float, width: float, height: float, fill: str) -> str:
    return (f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" '
            f'height="{height:.0f}" fill="{fill}"/>')


def svg(title: str, figures: Sequence[Figure]) -> str:
    ratios = [(figure, figure.ratio) for figure in figures
              if figure.ratio is not None]
    rows = list(dict.fromkeys(figure.row for figure, _ in ratios))
    width = _LEFT + _SCALE * max(1, *(ratio for _, ratio in ratios)) + 50
    bottom = _TOP + len(rows) * _ROW
    parts = [_box(0, 0, width, bottom + 24, "white"),
             _text(10, 20, title, ' font-size="14" font-weight="bold"')]

    for n, (card, colour) in enumerate(_COLOURS.items()):
        parts += [_box(_LEFT + 80 * n, 34, _BAR, _BAR, colour),
                  _text(_LEFT + 80 * n + 16, 44, card)]
    for mark in (0, 0.25, 0.5, 0.75, 1):
        x = _LEFT + _SCALE * mark
        parts += [_box(x, _TOP - 4, 1, bottom - _TOP + 4,
                       "black" if mark == 1 else "#ddd"),
                  _text(x, bottom + 14, "stock" if mark == 1 else f"{mark:g}",
                        ' text-anchor="middle"')]
    for n, row in enumerate(rows):
        parts.append(_text(_LEFT - 8, _TOP + n * _ROW + _BAR + 4, row.name,
                           ' text-anchor="end"'))
    for figure, ratio in ratios:
        y = (_TOP + rows.index(figure.row) * _ROW
             + CARDS.index(figure.card) * _BAR)
        parts += [_box(_LEFT, y, _SCALE * ratio, _BAR - 1,
                       _COLOURS[figure.card]),
                  _text(_LEFT + _SCALE * ratio + 4, y + 9, f"{ratio:.2f}",
                        ' font-size="10"')]

    return "\n".join([
        "<!-- SPDX-License-Identifier: GPL-2.0 OR BSD-2-Clause -->",
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" '
        f'height="{bottom + 24}" font-family="sans-serif" font-size="12">',
        *parts, "</svg>", ""])
