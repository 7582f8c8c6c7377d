"""Search from the result's end: what must an operator's arguments be, if its result is to be the wanted one?"""
