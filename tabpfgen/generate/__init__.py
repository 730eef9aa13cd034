"""The start density, the energies and the chains."""
