"""Entities, and questions with their answers, options or texts to generate."""
