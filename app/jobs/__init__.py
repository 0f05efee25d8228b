"""Long work, as short programs in processes of their own that outlive the page."""
