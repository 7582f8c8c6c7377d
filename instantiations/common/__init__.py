"""What the instantiations share."""
