"""What the package needs from the kernel."""
