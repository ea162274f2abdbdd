"""The report: one HTML file that needs no network."""

from duibi.analysis.report.page import html_report

__all__ = ["html_report"]
