"""Tools that the client which started a run carries out."""
