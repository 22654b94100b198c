"""jostle's own estimators and steps, and the compiled code behind them."""
