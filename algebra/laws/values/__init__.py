"""The values on which a law is checked: where they come from, and what they look like."""
