package structs

import "slices"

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

// GameList holds distinct values, in the order in which they were added.
type GameList struct {
	Values   []string `codec:"values,omitempty"`
	Capacity int64    `codec:"capacity"`
}

// ListAction changes a list, in the order of its fields.
type ListAction struct {
	// Clear removes every value.
	Clear bool `codec:"clear,omitempty" json:",omitempty"`
	// Remove and Add pass over a value that is absent or present already.
	Remove []string `codec:"remove,omitempty" json:",omitempty"`
	// Capacity drops the newest values that are beyond it.
	Capacity *int64   `codec:"capacity,omitempty" json:",omitempty"`
	Add      []string `codec:"add,omitempty" json:",omitempty"`
}

// Available returns the room that is left.
func (l GameList) Available() int64 { return l.Capacity - int64(len(l.Values)) }

// Contains reports whether the list has the value.
func (l GameList) Contains(value string) bool { return slices.Contains(l.Values, value) }

// List returns a declared list.
func (d GameData) List(name string) (GameList, error) { return findDeclared("list", d.Lists, name) }

// DeclareList adds a list with no room, unless there is one of that name.
func (d *GameData) DeclareList(name string) { putKey(&d.Lists, name, d.Lists[name]) }

// UpdateList applies all of the action, or none.
func (d *GameData) UpdateList(name string, action ListAction) error {
	old, err := d.List(name)
	if err != nil {
		return err
	}
	list := GameList{Capacity: old.Capacity}
	if action.Capacity != nil {
		list.Capacity = *action.Capacity
	}
	if err := validateList(name, list); err != nil {
		return err
	}
	for _, value := range old.Values {
		if !action.Clear && list.Available() > 0 && !slices.Contains(action.Remove, value) {
			list.Values = append(list.Values, value)
		}
	}
	for _, value := range action.Add {
		if list.Contains(value) {
			continue
		}
		if list.Available() == 0 {
			return Errorf(Conflict, "list %q has no room for %.64q; its capacity is %d", name, value, list.Capacity)
		}
		list.Values = append(list.Values, value)
	}
	d.Lists[name] = list
	return nil
}

func validateList(name string, l GameList) error {
	switch {
	case l.Capacity < 0 || l.Capacity > MaxListCapacity:
		return Errorf(Invalid, "list %q: capacity %d is outside 0 to %d", name, l.Capacity, MaxListCapacity)
	case l.Available() < 0:
		return Errorf(Invalid, "list %q has %s, which is more than its capacity of %d", name, Plural(len(l.Values), "value"), l.Capacity)
	case len(slices.Compact(slices.Sorted(slices.Values(l.Values)))) < len(l.Values):
		return Errorf(Invalid, "list %q has a value twice; remove one", name)
	}
	return nil
}
