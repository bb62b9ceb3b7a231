"""Tables, figures and HTML pages, built from finished results."""
