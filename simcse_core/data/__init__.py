"""Readers for corpora, pairs and scored pairs."""
