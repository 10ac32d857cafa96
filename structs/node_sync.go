package structs

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (s *NodeService) AgentMayWrite() bool {
	return s == nil || s.ID != ServerService && s.Owner != OwnedByContainer
}

// AgentMayWrite reports whether anti-entropy may replace or remove the entry. Nil is free.
func (c *HealthCheck) AgentMayWrite() bool {
	return c == nil || c.CheckID != SerfCheckID && c.Owner != OwnedByContainer
}
