"""Active learning: which images to ask about, and what the answers say of the rest."""
