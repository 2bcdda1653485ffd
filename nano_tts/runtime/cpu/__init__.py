"""The tuned CPU path: the model as lists of small operations, which one compiled function runs on several threads."""
