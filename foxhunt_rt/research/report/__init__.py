"""`report.html`: one page with no scripts, built from a folder's files alone."""

from foxhunt_rt.research.report.page import write_report

__all__ = ["write_report"]
