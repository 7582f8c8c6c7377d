"""Pictures as pixels and as SVG."""
