"""The report and review pages, and the plots."""
