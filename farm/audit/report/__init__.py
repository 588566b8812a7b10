"""An analysis as text, JSON and an HTML page."""
