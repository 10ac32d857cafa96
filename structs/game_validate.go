package structs

import (
	"cmp"
	"math"
)

// Validate refuses a request that no game server could ever meet.
func (r *GameRequest) Validate() error {
	if len(r.Selectors) > MaxGameSelectors || len(r.Priorities) > MaxGameSelectors {
		return Errorf(TooLarge, "the claim has %d selectors and %d priorities; the limit for each is %d",
			len(r.Selectors), len(r.Priorities), MaxGameSelectors)
	}
	for _, s := range r.Selectors {
		if err := s.validate(); err != nil {
			return err
		}
	}
	for _, p := range r.Priorities {
		if err := ValidateName("priority name", p.Name); err != nil {
			return err
		}
	}
	return r.Patch.validate()
}

func (s GameSelector) validate() error {
	return cmp.Or(
		GameData{Labels: s.Labels}.Validate(), validateGameKeys("counter", s.Counters), validateGameKeys("list", s.Lists),
		firstError(s.Counters, func(name string, c CounterSelector) error {
			return cmp.Or(c.Count.validate(name), c.Available.validate(name))
		}),
		firstError(s.Lists, func(name string, l ListSelector) error { return l.Available.validate(name) }),
	)
}

func (r GameRange) validate(name string) error {
	if r.Min < 0 || r.Max != 0 && r.Max < r.Min {
		return Errorf(Invalid, "the selector for %q asks for %d to %d; give a minimum of 0 or more, and a maximum no lower, or 0 for none",
			name, r.Min, r.Max)
	}
	return nil
}

// validate tries the patch on the data that would be likeliest to take it.
func (p GamePatch) validate() error {
	var roomy GameData
	for name, action := range p.Counters {
		counter := GameCounter{Capacity: math.MaxInt64}
		if action.Add < 0 {
			counter.Count = counter.Capacity
		}
		putKey(&roomy.Counters, name, counter)
	}
	for name := range p.Lists {
		putKey(&roomy.Lists, name, GameList{Capacity: MaxListCapacity})
	}
	if _, err := roomy.Patched(p); err != nil {
		return Errorf(Invalid, "no game server could take the claim's changes: %v", err)
	}
	return nil
}
