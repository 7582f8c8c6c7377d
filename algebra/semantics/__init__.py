"""What terms mean: algebras, families, examples, tasks and the reference evaluator."""
