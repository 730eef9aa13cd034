"""Cheap fitted densities that start the chains: a copula mixture and an autoregressive model."""
