"""Which rows belong to one patient, so that each patient counts once."""
