"""Terminal, Markdown, HTML, JSON and charts from a job's result."""
