"""Long work, as `bertology` commands in processes of their own that outlive the page."""
