"""What jostle settles from the table where the user has not. `Chosen` records it in the store."""
