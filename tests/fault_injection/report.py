"""Formats the results as the Markdown table of the docs."""

HEADER = ("| Fault or action | Mode | Rounds | Messages | Restored | Withheld | Lost | Duplicated "
          "| Most in a round | Reordered | Longest stall |\n|---|---|" + "--:|" * 9)


def format_row(label, mode, results):
    counts = [len(results),
              sum(result.round.message_count for result in results),
              sum(result.restorable_count for result in results),
              sum(result.withheld_count for result in results),
              sum(len(result.lost_numbers) for result in results),
              sum(result.duplicate_count for result in results),
              max(result.duplicate_count for result in results),
              sum(result.reordered_count for result in results)]
    longest_stall = max(result.longest_stall for result in results)
    cells = [label, mode, *(f"{count:,}" for count in counts), f"{longest_stall:.1f} s"]
    return f"| {' | '.join(cells)} |"


def format_table(results):
    """Each round is in one row for its fault and mode, and in one for its action."""
    by_fault, by_action = {}, {}
    for result in results:
        by_fault.setdefault((result.round.fault, result.round.setup.mode), []).append(result)
        by_action.setdefault((f"with {result.round.action}", "both"), []).append(result)
    groups = [*sorted(by_fault.items()), *sorted(by_action.items()), (("**all**", ""), results)]
    return "\n".join([HEADER, *(format_row(*key, group) for key, group in groups)])
