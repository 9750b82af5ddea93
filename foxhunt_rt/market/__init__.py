"""Market data: readers, bars, features, labels and planted markets. Knows nothing about devices."""
