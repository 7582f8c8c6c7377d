"""Recursive rules: grounding them, and then computing degrees of truth or compiling probabilities.

`grounding` joins the rules bottom up, and `partial` computes whatever no network has a say in. What remains is a
graph of `formulas` over the networks' results. `degrees` evaluates such a graph, and `compilation` turns it into a
decision diagram. `structures` shares that work among examples, and `leaves` runs the networks.
"""
