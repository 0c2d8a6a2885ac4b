"""A report as plain text, as Markdown or as HTML. Builders escape nothing: that is done here."""
