"""Speed and accuracy, measured. See docs/performance.md and docs/accuracy.md."""
