"""From labelled rows to a compared, evaluated model."""
