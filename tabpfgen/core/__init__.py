"""The energies, the chains and the teacher, and the two ways in which jobs put them together."""
