"""A bar chart of each line's ratio to its peer."""

import math
from pathlib import Path

LEFT, WIDTH, ROW, MOST = 300, 380, 26, 128  # the axis is logarithmic, from 1 to MOST


def reach(ratio: float) -> float:
    return WIDTH * max(math.log(ratio, MOST), 0)


def write_chart(path: Path, ratios: dict[str, float]) -> None:
    height = ROW * (len(ratios) + 1)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 40}" height="{height + 8}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
    ]
    for tick in [1, 2, 4, 8, 16, 32, 64]:
        x = LEFT + reach(tick)
        parts.append(f'<path d="M{x:.0f} 4V{height - ROW + 6}" stroke="#ddd"/>')
        parts.append(f'<text x="{x:.0f}" y="{height - 4}" text-anchor="middle">{tick}×</text>')
    for row, (name, ratio) in enumerate(ratios.items()):
        y, length = row * ROW + 8, reach(ratio)
        parts.append(f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{name}</text>')
        parts.append(f'<rect x="{LEFT}" y="{y}" width="{length:.0f}" height="18" fill="#36a"/>')
        parts.append(f'<text x="{LEFT + length + 6:.0f}" y="{y + 13}">{ratio:.1f}×</text>')
    path.write_text("\n".join([*parts, "</svg>\n"]))
