"""A start for an automaton that is learned together with the classifier of its symbols.

Gradient descent on both often stalls: the tables get no signal until the symbols are told apart, and the classifier
gets none until the tables mean something. `recognition` finds such an automaton in the examples' terms and writes the
examples as `words`. `search` tries hundreds of small models on fixed features of the instances, by the EM of `soft`,
and `merging` makes each as small as the words allow. The callback `Automata` hands the best to the trainer.
"""
