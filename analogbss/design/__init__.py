"""`Design`, the design-kind registry, requirements, violations and the stored schema."""
