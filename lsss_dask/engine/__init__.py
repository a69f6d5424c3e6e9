"""Graphs and their passes over blocks, run on threads or on a cluster."""
