"""How each mailbox is kept up with."""
