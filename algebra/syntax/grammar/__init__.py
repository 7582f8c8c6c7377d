"""Regular tree grammars."""
