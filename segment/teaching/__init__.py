"""Between results and the learners: what a person's work teaches, and what a model predicts."""
