"""Rules on how the learner treats episode ends. Only --audit tests them."""
