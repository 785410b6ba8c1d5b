"""People's decisions on a job's results, and what the web app shows them."""
