"""Figures, the HTML page and Markdown for Prefect."""
