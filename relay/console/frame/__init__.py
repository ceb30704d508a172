"""What every page of the admin is built from: lists, forms, actions, questions and History."""
