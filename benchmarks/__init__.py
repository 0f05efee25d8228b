"""bertology beside the usual tools, on the same work in one run. See docs/performance.md."""
