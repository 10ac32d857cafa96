package structs

import "slices"

// Reservation are what a claim has added to a game's counters and lists.
type Reservation struct {
	Counts ByName[int64]    `codec:"counts,omitempty"`
	Values ByName[[]string] `codec:"values,omitempty"`
}

// reservationIn returns what the patch adds to d, or nil. A value that is listed already is somebody else's.
func (p GamePatch) reservationIn(d GameData) *Reservation {
	var seats Reservation
	for name, action := range p.Counters {
		if action.Add != 0 {
			putKey(&seats.Counts, name, action.Add)
		}
	}
	for name, action := range p.Lists {
		if added := slices.DeleteFunc(slices.Clone(action.Add), d.Lists[name].Contains); len(added) > 0 {
			putKey(&seats.Values, name, added)
		}
	}
	if len(seats.Counts)+len(seats.Values) == 0 {
		return nil
	}
	return &seats
}

// giveBack frees the seats, as far as the game's own changes since have left them taken.
func (d *GameData) giveBack(seats *Reservation) {
	if seats == nil {
		return
	}
	for name, added := range seats.Counts {
		if c, ok := d.Counters[name]; ok {
			c.Count -= max(min(added, c.Count), -c.Available())
			d.Counters[name] = c
		}
	}
	for name, added := range seats.Values {
		_ = d.UpdateList(name, ListAction{Remove: added}) // a list that is gone holds none
	}
}
