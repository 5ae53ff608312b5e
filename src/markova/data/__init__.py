"""The door: user input is checked and converted here, once."""

from markova.data import forks as forks  # it must be watching before any fork
