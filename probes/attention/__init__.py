"""Measures of attention patterns: where heads put their weight, how alike they are, and which links they follow."""
