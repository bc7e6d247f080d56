"""Users' text files, read into blocks of sites and counts or of labelled rows."""
