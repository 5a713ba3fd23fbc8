"""Where the root's process and a child's process begin."""
