"""Self-contained HTML pages about a job or an evaluation."""
