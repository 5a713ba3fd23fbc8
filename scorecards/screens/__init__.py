"""Full-screen views, built with Textual."""
