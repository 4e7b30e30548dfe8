"""The agent for other eyes: Prometheus metrics, and a page for a browser."""
