"""The stages of a job, and the store, queues and worker loop that run them."""
