"""Plain Python over lists of random values, as small automata that read one value at a time.

`interpreter` runs a function's bytecode once for all inputs together, and so gets its result as a graph of small
`expressions`. `sweep` evaluates that graph one input at a time; the values that are still needed after each input are
the state of an automaton. `decomposition` puts the two together for the planner.
"""
