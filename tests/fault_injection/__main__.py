"""Runs the suite, prints its Markdown table, and exits with status 1 if a message was lost."""
import sys

from .report import format_table
from .runner import parse_options, run_suite

results = run_suite(parse_options(sys.argv[1:]))
print(format_table(results))
sys.exit(any(result.lost_numbers for result in results))
