"""Judges requests by the roles' policies, with a real evaluator of IAM."""
