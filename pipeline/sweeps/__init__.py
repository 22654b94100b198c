"""The runs beside a study's own: settings, null tables and alternatives, and what gathers them."""
