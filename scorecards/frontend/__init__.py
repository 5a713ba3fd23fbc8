"""What the commands, the screens and the page for phones share. They only draw and take input."""
