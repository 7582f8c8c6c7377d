"""The boundary of a union of polygons, and integrals over the union by Green's theorem.

Polygon p has the corners `points[first[p] : first[p + 1]]`, and an edge has the number of the corner that it leaves.
A segment is a row `picture, edge, next corner, from, to`: a visible stretch of an edge, in counterclockwise order.
"""

import math

import numpy as np

from algebra import jit

kernel = jit(error_model="numpy", _nrt=False)  # nothing here allocates, and counting references is slow to compile

_NUDGE = 1e-9  # each polygon is shifted by up to so much, so that no two edges coincide
_GAUSS = 0.5 / math.sqrt(3)


def segments_of(points: np.ndarray, first: np.ndarray, groups: np.ndarray, bleed: float = 0.0) -> np.ndarray:
    """Picture g is the union of the polygons from `groups[g]` to before `groups[g + 1]`, each widened by `bleed`.

    The points are changed in place.
    """
    boxes, room = np.empty((len(first) - 1, 5)), 2 * len(points) + 16
    _prepare(points, first, float(bleed), boxes)
    near, work = np.empty(len(boxes), np.int64), np.empty((3, len(points) + 2))
    while (count := _trace(points, first, groups, boxes, near, work, segments := np.empty((room, 5)))) < 0:
        room *= 4
    return segments[:count]


@kernel
def _prepare(points: np.ndarray, first: np.ndarray, bleed: float, boxes: np.ndarray) -> None:
    """Widen and nudge each polygon, and note its bounding box and its sense of rotation."""
    for polygon in range(len(boxes)):
        begin, end = first[polygon], first[polygon + 1]
        first_x, first_y, area = points[begin, 0], points[begin, 1], 0.0
        for v in range(begin + 1, end - 1):
            area += (points[v, 0] - first_x) * (points[v + 1, 1] - first_y)
            area -= (points[v, 1] - first_y) * (points[v + 1, 0] - first_x)
        sense = 1.0 if area > 0 else -1.0
        shift_x, shift_y = _NUDGE * (polygon * 0.7548776662 % 1), _NUDGE * (polygon * 0.5698402910 % 1)
        left = bottom = math.inf
        right = top = -math.inf
        in_x, in_y = first_x - points[end - 1, 0], first_y - points[end - 1, 1]
        for v in range(begin, end):
            x, y = points[v, 0], points[v, 1]
            if bleed > 0:
                out_x = (points[v + 1, 0] if v + 1 < end else first_x) - x
                out_y = (points[v + 1, 1] if v + 1 < end else first_y) - y
                before, after = math.hypot(in_x, in_y) + 1e-300, math.hypot(out_x, out_y) + 1e-300
                mitre = sense * bleed / max(1 + in_x / before * out_x / after + in_y / before * out_y / after, 0.25)
                x += mitre * (in_y / before + out_y / after)
                y -= mitre * (in_x / before + out_x / after)
                in_x, in_y = out_x, out_y
            x, y = x + shift_x, y + shift_y
            points[v, 0], points[v, 1] = x, y
            left, right, bottom, top = min(left, x), max(right, x), min(bottom, y), max(top, y)
        boxes[polygon, 0], boxes[polygon, 1], boxes[polygon, 2], boxes[polygon, 3] = left, bottom, right, top
        boxes[polygon, 4] = sense


@kernel
def _trace(
    points: np.ndarray,
    first: np.ndarray,
    groups: np.ndarray,
    boxes: np.ndarray,
    near: np.ndarray,
    work: np.ndarray,
    segments: np.ndarray,
) -> int:
    """Cut from each edge what other polygons hide. Returns the number of segments, or -1 if they lack room."""
    count = 0
    for group in range(len(groups) - 1):
        for polygon in range(groups[group], groups[group + 1]):
            left, bottom, right, top, neighbours = (
                boxes[polygon, 0],
                boxes[polygon, 1],
                boxes[polygon, 2],
                boxes[polygon, 3],
                0,
            )
            for other in range(groups[group], groups[group + 1]):
                across = (boxes[other, 0] < right) & (boxes[other, 2] > left) & (other != polygon)
                near[neighbours] = other
                neighbours += across & (boxes[other, 1] < top) & (boxes[other, 3] > bottom)
            for edge in range(first[polygon], first[polygon + 1]):
                after = edge + 1 if edge + 1 < first[polygon + 1] else first[polygon]
                x, y = points[edge, 0], points[edge, 1]
                dx, dy = points[after, 0] - x, points[after, 1] - y
                left, right, bottom, top = x + min(dx, 0.0), x + max(dx, 0.0), y + min(dy, 0.0), y + max(dy, 0.0)
                length = dx * dx + dy * dy
                work[0, 0], work[1, 0], stretches = 0.0, 1.0, 1 if length > 0 else 0
                for place in range(neighbours):
                    other = near[place]
                    if stretches == 0:
                        break
                    if boxes[other, 0] > right or boxes[other, 2] < left:
                        continue
                    if boxes[other, 1] > top or boxes[other, 3] < bottom:
                        continue
                    # Where the other polygon crosses the edge's line, in order. Between each pair the line is inside.
                    crossings, last = 0, first[other + 1] - 1
                    ax, ay = points[last, 0] - x, points[last, 1] - y
                    for v in range(first[other], last + 1):
                        bx, by = points[v, 0] - x, points[v, 1] - y
                        a_side, b_side = dx * ay - dy * ax, dx * by - dy * bx
                        if (a_side > 0) != (b_side > 0):
                            share = a_side / (a_side - b_side)
                            at, n = ((ax + share * (bx - ax)) * dx + (ay + share * (by - ay)) * dy) / length, crossings
                            while n > 0 and work[2, n - 1] > at:
                                work[2, n] = work[2, n - 1]
                                n -= 1
                            work[2, n] = at
                            crossings += 1
                        ax, ay = bx, by
                    for pair in range(0, crossings, 2):
                        enter, leave = work[2, pair], work[2, pair + 1]
                        for n in range(stretches - 1, -1, -1):
                            low, high = work[0, n], work[1, n]
                            if leave <= low or enter >= high:
                                continue
                            if enter > low:
                                work[1, n] = enter
                                if leave < high:
                                    work[0, stretches], work[1, stretches] = leave, high
                                    stretches += 1
                            elif leave < high:
                                work[0, n] = leave
                            else:
                                stretches -= 1
                                work[0, n], work[1, n] = work[0, stretches], work[1, stretches]
                if count + stretches > len(segments):
                    return -1
                forward = 1 if boxes[polygon, 4] > 0 else 0
                for n in range(stretches):
                    segments[count, 0], segments[count, 1], segments[count, 2] = group, edge, after
                    segments[count, 3], segments[count, 4] = work[1 - forward, n], work[forward, n]
                    count += 1
    return count


@kernel
def integrate(
    points: np.ndarray,
    segments: np.ndarray,
    bilinear: bool,
    ink: np.ndarray,
    speeds: np.ndarray,
    row_of: np.ndarray,
    cell_of: np.ndarray,
    jacobian: np.ndarray,
) -> int:
    """Fill `ink [pictures, rows + 1, columns + 2]`, which is zero, with the area that is inked in each unit cell.

    With `bilinear`, it is the area under a hat function round each corner of a cell. If `jacobian` has columns, then
    `speeds [edges, 2, parameters + 1]` says how each end of an edge sweeps area per unit of each parameter, and each
    entry of `ink` that the boundary touches gets a row of derivatives; the last is by the bleed. `row_of`, which is
    zero, then holds that row plus one for each entry, and `cell_of` the entry of each row. Returns the number of rows,
    or -1 if they lack room.
    """
    height, width, parameters = ink.shape[1] - 1, ink.shape[2] - 2, jacobian.shape[1]
    used, reach = 0, 2 if bilinear else 1
    for segment in range(len(segments)):
        picture, edge, after = int(segments[segment, 0]), int(segments[segment, 1]), int(segments[segment, 2])
        begin, span = segments[segment, 3], segments[segment, 4] - segments[segment, 3]
        dx, dy = points[after, 0] - points[edge, 0], points[after, 1] - points[edge, 1]
        x, y, dx, dy = points[edge, 0] + begin * dx, points[edge, 1] + begin * dy, span * dx, span * dy
        length = math.sqrt(dx * dx + dy * dy)
        # Outside the grid, all is one cell: -1 or the width.
        column, row = int(min(max(x, -1.0), width) + 1) - 1, int(min(max(y, -1.0), height) + 1) - 1
        done, low, high = 0.0, 0, parameters  # an edge moves only with the maps above it
        while low < high and speeds[edge, 0, low] == 0 and speeds[edge, 1, low] == 0:
            low += 1
        while low < high and speeds[edge, 0, high - 1] == 0 and speeds[edge, 1, high - 1] == 0:
            high -= 1
        while done < 1:
            at_column = at_row = 2.0
            if (dx > 0 and column < width) or (dx < 0 and column >= 0):
                at_column = (column + (dx > 0) - x) / dx
            if (dy > 0 and row < height) or (dy < 0 and row >= 0):
                at_row = (row + (dy > 0) - y) / dy
            until = min(at_column, at_row, 1.0)
            if until > done and 0 <= row < height:
                half, middle, inside = (until - done) / 2, (until + done) / 2, 0 <= column < width
                t0, t1, c = middle - 2 * half * _GAUSS, middle + 2 * half * _GAUSS, min(max(column, 0), width - 1)
                u0, u1 = min(max(x + t0 * dx - c, 0.0), 1.0), min(max(x + t1 * dx - c, 0.0), 1.0)
                v0, v1 = y + t0 * dy - row, y + t1 * dy - row
                if bilinear:  # how much of this cell's left and right hat functions lies to the right of each point
                    a0, a1, b0, b1 = (1 - u0) ** 2 / 2, (1 - u1) ** 2 / 2, 1 - u0 * u0 / 2, 1 - u1 * u1 / 2
                else:
                    a0, a1, b0, b1, u0, u1, v0, v1 = 1 - u0, 1 - u1, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0
                for j in range(reach):
                    w0, w1 = half * (v0 if j else 1 - v0), half * (v1 if j else 1 - v1)
                    ink[picture, row + j, c] -= dy * (w0 * a0 + w1 * a1)
                    ink[picture, row + j, c + 1] -= dy * (w0 * (b0 - a0) + w1 * (b1 - a1))
                    ink[picture, row + j, c + 2] -= dy * (w0 * (1 - b0) + w1 * (1 - b1))
                    for i in range(reach if inside and parameters else 0):
                        cell = (picture * (height + 1) + row + j) * (width + 2) + c + i
                        if row_of[cell] == 0:
                            if used == len(jacobian):
                                return -1
                            for p in range(parameters):
                                jacobian[used, p] = 0
                            cell_of[used] = cell
                            used += 1
                            row_of[cell] = used
                        m0, m1, line = w0 * (u0 if i else 1 - u0), w1 * (u1 if i else 1 - u1), row_of[cell] - 1
                        late = span * (m0 * (begin + t0 * span) + m1 * (begin + t1 * span))
                        by_start, by_end = np.float32(span * (m0 + m1) - late), np.float32(late)
                        for p in range(np.uintp(low), np.uintp(high)):
                            jacobian[line, p] += by_start * speeds[edge, 0, p] + by_end * speeds[edge, 1, p]
                        jacobian[line, parameters - 1] += (m0 + m1) * length
            done = max(done, until)
            if at_column <= at_row:
                column += 1 if dx > 0 else -1
            else:
                row += 1 if dy > 0 else -1
    for picture in range(len(ink)):
        for row in range(height + 1):
            for column in range(1, width + 1):
                ink[picture, row, column] += ink[picture, row, column - 1]
            ink[picture, row, width + 1] = 0
            ink[picture, row, width] = ink[picture, row, width] if bilinear else 0
    return used
