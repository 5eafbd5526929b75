"""Results files, terminal text, plots and the HTML report."""
