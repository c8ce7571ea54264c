"""What the tests share: tiny models, their writers, and ways to run the extension."""
