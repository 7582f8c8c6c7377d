"""Search through the terms of a grammar for the one that fills a hole best."""
