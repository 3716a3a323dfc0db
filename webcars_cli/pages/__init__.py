"""What the report, the card and the review page share: template filters, plots and the stylesheet."""
