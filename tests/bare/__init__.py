"""Drives the bare-metal guest of tests/guests/bare under the shipped monitors."""
