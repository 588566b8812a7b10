"""From stored steps to findings: scores, labels, analysis and report."""
