"""The commands' files: their formats, their headers, and how they spell numbers and dates."""
