"""Rates as a bar chart in SVG: a panel for each job, with a scale of its own."""

from html import escape

WIDTH, LABEL_WIDTH, BAR_WIDTH, ROW, MARGIN = 760, 250, 420, 17, 14
PEER_COLOR, PRONG_COLORS = "#9aa5b1", {"loose": "#6fb1e8", "pack": "#1668b5"}


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + ROW - 5:.0f}"{style}>{escape(text)}</text>'


def bars(title: str, rates: dict[str, dict[str, float]]) -> str:
    """`rates` holds each job's contenders. Those named in PRONG_COLORS are Prong."""
    shapes = [_text(MARGIN, MARGIN, title)]
    y = MARGIN + ROW
    for job, contenders in rates.items():
        y += MARGIN
        shapes.append(_text(MARGIN, y, job, ' font-weight="bold"'))
        for name, rate in contenders.items():
            length = BAR_WIDTH * rate / max(contenders.values())
            label = f"Prong, {name}" if name in PRONG_COLORS else name
            shapes += [
                _text(LABEL_WIDTH - 8, y, label, ' text-anchor="end"'),
                f'<rect x="{LABEL_WIDTH}" y="{y + 1}" width="{length:.1f}" height="{ROW - 3}" '
                f'fill="{PRONG_COLORS.get(name, PEER_COLOR)}"/>',
                _text(LABEL_WIDTH + length + 6, y, f"{rate:,.0f}"),
            ]
            y += ROW
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + MARGIN}" '
            'font-family="sans-serif" font-size="13" fill="#1f2933">',
            '<rect width="100%" height="100%" fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )
