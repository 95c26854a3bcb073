"""One step: its plan and recipe, samples, teacher, trainer, selection and gate."""
