"""Numbers, symbols and addresses, written out as they are said."""
