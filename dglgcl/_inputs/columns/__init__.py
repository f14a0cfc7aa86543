"""Tables whose cells are not all numbers: what each column is, and the fitted encoders that make features of them."""

from .encoder import Encoded, TableEncoder, encoded
from .kinds import KIND, as_table, kind_of, needs_encoding, numbers_in
