"""Which of your clusters would come back, and why the others would not."""
