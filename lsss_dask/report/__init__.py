"""Plots, the HTML report and notebook views."""
