"""What runs in a process of the tree: a card, and a table. And how a program reaches them."""
