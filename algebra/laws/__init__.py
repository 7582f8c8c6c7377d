"""Laws of algebras."""
