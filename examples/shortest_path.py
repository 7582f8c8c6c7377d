"""Learn to read the tiles of a map, told only the cost of the cheapest path across it: `python shortest_path.py`.

A tile is a handwritten digit from 1 to 4, which is its cost. The path is found by ordinary Python.
"""

import heapq

import images

from algebra import Algebra, Examples, Neural, Seq, Sort, Task, Var, each, equal

parser = images.parser(__doc__, examples=2000)
parser.add_argument("--side", type=int, default=6)
options = parser.parse_args()
rng, side, (training, test) = images.seeded(options.seed), options.side, images.small_digits(options.validate)


def dijkstra(costs):
    best, heap = {(0, 0): costs[0][0]}, [(costs[0][0], 0, 0)]
    while True:
        cost, i, j = heapq.heappop(heap)
        if i == j == side - 1:
            return cost
        for a, b in ((i + 1, j), (i, j + 1), (i - 1, j), (i, j - 1)):
            if 0 <= a < side and 0 <= b < side and (a, b) not in best:  # the first way into a tile is the cheapest
                best[a, b] = cost + costs[a][b]
                heapq.heappush(heap, (best[a, b], a, b))


Image, Cost, Number = Sort("Image"), Sort("Cost", [1, 2, 3, 4]), Sort("Number")
A = Algebra()
tile = A.hole("tile", [Image], Cost, Neural(images.perceptron(4)))
cheapest = A.define("cheapest", [Seq(Seq(Cost))], Number, dijkstra)
grid, total, x = Var("grid", Seq(Seq(Image))), Var("total", Number), Var("x", Image)
term = equal(cheapest(each(lambda row: each(tile, row), grid)), total)


def maps(pool, count):
    costs = rng.integers(1, 5, (count, side, side))
    return Examples(term, {grid: pool.show(costs, rng), total: list(map(dijkstra, costs.tolist()))})


result = Task(A).fit(maps(training, options.examples), seed=options.seed, epochs=options.epochs)
tiles = test.of([1, 2, 3, 4])
right = result.predict(tile(x), {x: tiles.images}) == tiles.digits
images.report(result, tile_accuracy=right.mean(), accuracy=Task(A).value(maps(test, 500), result.algebra))
