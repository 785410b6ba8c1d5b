"""Quality of analytics: measures, cost, studies and the planner."""
