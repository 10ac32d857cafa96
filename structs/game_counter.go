package structs

// GameCounter is a count from 0 to a capacity.
type GameCounter struct {
	Count    int64 `codec:"count"`
	Capacity int64 `codec:"capacity"`
}

// CounterAction changes a counter, in the order of its fields.
type CounterAction struct {
	// Capacity lowers a count that is above it.
	Capacity *int64 `codec:"capacity,omitempty" json:",omitempty"`
	Count    *int64 `codec:"count,omitempty" json:",omitempty"`
	Add      int64  `codec:"add,omitempty" json:",omitempty"`
}

// Available returns the room that is left.
func (c GameCounter) Available() int64 { return c.Capacity - c.Count }

// Counter returns a declared counter.
func (d GameData) Counter(name string) (GameCounter, error) {
	return findDeclared("counter", d.Counters, name)
}

// UpdateCounter applies all of the action, or none.
func (d *GameData) UpdateCounter(name string, action CounterAction) error {
	c, err := d.Counter(name)
	if err != nil {
		return err
	}
	if action.Capacity != nil {
		c = GameCounter{Count: min(c.Count, *action.Capacity), Capacity: *action.Capacity}
	}
	if action.Count != nil {
		c.Count = *action.Count
	}
	if err := validateCounter(name, c); err != nil {
		return err
	}
	if action.Add > c.Available() || action.Add < -c.Count {
		return Errorf(Conflict, "counter %q is at %d, so %+d would take it outside 0 to %d", name, c.Count, action.Add, c.Capacity)
	}
	c.Count += action.Add
	d.Counters[name] = c
	return nil
}

func validateCounter(name string, c GameCounter) error {
	switch {
	case c.Capacity < 0:
		return Errorf(Invalid, "counter %q: capacity %d is less than 0", name, c.Capacity)
	case c.Count < 0 || c.Count > c.Capacity:
		return Errorf(Invalid, "counter %q: count %d is outside 0 to %d", name, c.Count, c.Capacity)
	}
	return nil
}
