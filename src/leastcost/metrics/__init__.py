"""What decisions cost and saved, and how sure that is, also where labels are hidden."""
