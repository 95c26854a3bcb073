"""Tables, with a word a row or a record a row."""
