"""What is being explained: columns, model, decision rule and policy."""
