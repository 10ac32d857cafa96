package keeper

// Write lets a test leave the record that a dead keeper might have.
func (s Store) Write(record Record) error { return s.write(record) }
