"""What any long computation needs: time budgets, interrupts, files, progress, compilation and workers."""
