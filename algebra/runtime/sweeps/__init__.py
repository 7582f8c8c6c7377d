"""Many separate jobs on local workers or on a cluster."""
