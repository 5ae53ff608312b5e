"""The door: user input is checked and converted here, once."""
