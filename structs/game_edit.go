package structs

import (
	"maps"
	"slices"
)

// GameEdit is the difference between a game's data at version Base and later.
type GameEdit struct {
	Base uint64 `codec:"base"`
	// Set holds what is new or changed.
	Set GameData `codec:"set"`
}

// EditSince returns what has changed in the game's data. It returns nil if something was removed, which no SDK does.
func (g *Game) EditSince(base *Game) *GameEdit {
	edit := &GameEdit{Base: base.Version, Set: GameData{
		Labels: changedIn(base.Labels, g.Labels, equal), Annotations: changedIn(base.Annotations, g.Annotations, equal),
		Counters: changedIn(base.Counters, g.Counters, equal),
		Lists:    changedIn(base.Lists, g.Lists, func(a, b GameList) bool { return a.Capacity == b.Capacity && slices.Equal(a.Values, b.Values) }),
	}}
	if edit.Apply(base.GameData).keys() != g.keys() {
		return nil
	}
	return edit
}

// Apply returns the data with the edit made. They share what has not changed.
func (e *GameEdit) Apply(d GameData) GameData {
	return GameData{
		Labels: overlaid(d.Labels, e.Set.Labels), Annotations: overlaid(d.Annotations, e.Set.Annotations),
		Counters: overlaid(d.Counters, e.Set.Counters), Lists: overlaid(d.Lists, e.Set.Lists),
	}
}

func (d GameData) keys() int {
	return len(d.Labels) + len(d.Annotations) + len(d.Counters) + len(d.Lists)
}

func equal[V comparable](a, b V) bool { return a == b }

func changedIn[M ~map[string]V, V any](before, after M, same func(a, b V) bool) (changed M) {
	for key, value := range after {
		if old, had := before[key]; !had || !same(old, value) {
			putKey(&changed, key, value)
		}
	}
	return changed
}

func overlaid[M ~map[string]V, V any](under, over M) M {
	if len(over) == 0 {
		return under
	}
	both := make(M, len(under)+len(over))
	maps.Copy(both, under)
	maps.Copy(both, over)
	return both
}
