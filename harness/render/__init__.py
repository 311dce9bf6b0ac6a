"""Blocks of text, and the terminal, Markdown, HTML, JSON and charts that are made from them."""
