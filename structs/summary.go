package structs

// HeldUntil says what would let a held container go, and is empty for any other. It reads after "waiting for".
func (c *Container) HeldUntil() string {
	if !c.Held() {
		return ""
	}
	return c.Awaited()
}
