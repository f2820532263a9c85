"""Number formats, charts and the style sheet that the terminal, reports and arena pages share."""
