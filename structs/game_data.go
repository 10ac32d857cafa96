package structs

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Limits of a game's data.
const (
	// MaxGameKeys bounds each of the labels, annotations, counters and lists.
	MaxGameKeys     = 64
	MaxListCapacity = 1000
	// MaxGameBytes bounds all names and values together.
	MaxGameBytes = 64 << 10
)

// What each SDK puts before the key of a label or an annotation that a game sets.
const (
	CarrierKeyPrefix = "carrier.ocgi.dev/sdk-"
	AgonesKeyPrefix  = "agones.dev/sdk-"
)

// deletionCostKeys are the annotations that hold a deletion cost. The game's own word comes first.
var deletionCostKeys = []string{
	CarrierKeyPrefix + "gs-deletion-cost", AgonesKeyPrefix + "gs-deletion-cost", "carrier.ocgi.dev/gs-deletion-cost",
}

// GameData describes a game to matchmakers, and a match to its game.
type GameData struct {
	Labels      map[string]string   `codec:"labels,omitempty" json:",omitempty"`
	Annotations map[string]string   `codec:"annotations,omitempty" json:",omitempty"`
	Counters    ByName[GameCounter] `codec:"counters,omitempty" json:",omitempty"`
	Lists       ByName[GameList]    `codec:"lists,omitempty" json:",omitempty"`
}

// GamePatch is a set of changes to a game server's data.
type GamePatch struct {
	Labels      map[string]string     `codec:"labels,omitempty" json:",omitempty"`
	Annotations map[string]string     `codec:"annotations,omitempty" json:",omitempty"`
	Counters    ByName[CounterAction] `codec:"counters,omitempty" json:",omitempty"`
	Lists       ByName[ListAction]    `codec:"lists,omitempty" json:",omitempty"`
}

// Clone returns a copy with maps of its own. The lists' values are shared, as nothing edits them in place.
func (d GameData) Clone() GameData {
	return GameData{maps.Clone(d.Labels), maps.Clone(d.Annotations), maps.Clone(d.Counters), maps.Clone(d.Lists)}
}

// Patched returns a copy with all of the patch applied, or an error.
func (d GameData) Patched(p GamePatch) (GameData, error) {
	next := d.Clone()
	for key, value := range p.Labels {
		next.SetLabel(key, value)
	}
	for key, value := range p.Annotations {
		next.SetAnnotation(key, value)
	}
	err := cmp.Or(firstError(p.Counters, next.UpdateCounter), firstError(p.Lists, next.UpdateList), next.Validate())
	if err != nil {
		return GameData{}, err
	}
	return next, nil
}

// SetLabel adds or replaces a label.
func (d *GameData) SetLabel(key, value string) { putKey(&d.Labels, key, value) }

// SetAnnotation adds or replaces an annotation.
func (d *GameData) SetAnnotation(key, value string) { putKey(&d.Annotations, key, value) }

// DeletionCost orders the games that a fleet could remove: the lowest goes
// first. One that is not a number comes before all, and none at all after.
func (d GameData) DeletionCost() int64 {
	for _, key := range deletionCostKeys {
		if text, ok := d.Annotations[key]; ok {
			cost, err := strconv.ParseInt(text, 10, 64)
			if err != nil {
				return math.MinInt64
			}
			return cost
		}
	}
	return math.MaxInt64
}

// Validate checks the names and the bounds.
func (d GameData) Validate() error {
	if size := d.size(); size > MaxGameBytes {
		return Errorf(TooLarge, "labels, annotations, counters and lists would take %d bytes; the limit is %d", size, MaxGameBytes)
	}
	return cmp.Or(
		validateGameKeys("label", d.Labels), validateGameKeys("annotation", d.Annotations),
		validateGameKeys("counter", d.Counters), validateGameKeys("list", d.Lists),
		firstError(d.Labels, validateLabel), firstError(d.Counters, validateCounter), firstError(d.Lists, validateList),
	)
}

func (d GameData) size() (bytes int) {
	for _, pairs := range []map[string]string{d.Labels, d.Annotations} {
		for key, value := range pairs {
			bytes += len(key) + len(value)
		}
	}
	for name := range d.Counters {
		bytes += len(name)
	}
	for name, list := range d.Lists {
		bytes += len(name)
		for _, value := range list.Values {
			bytes += len(value)
		}
	}
	return bytes
}

func validateGameKeys[V any](what string, m map[string]V) error {
	if len(m) > MaxGameKeys {
		return Errorf(TooLarge, "there would be %s; the limit is %d", Plural(len(m), what), MaxGameKeys)
	}
	return firstError(m, func(key string, _ V) error { return ValidateName(what+" name", key) })
}

func validateLabel(key, value string) error {
	if len(value) > MaxMetaValueBytes {
		return Errorf(TooLarge, "label %q is %d bytes long; the limit is %d, so use an annotation", key, len(value), MaxMetaValueBytes)
	}
	return nil
}

// firstError goes through m in order, so that every server finds the same error.
func firstError[V any](m map[string]V, try func(string, V) error) error {
	for _, key := range slices.Sorted(maps.Keys(m)) {
		if err := try(key, m[key]); err != nil {
			return err
		}
	}
	return nil
}

func putKey[M ~map[string]V, V any](m *M, key string, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}

func findDeclared[V any](what string, m map[string]V, name string) (V, error) {
	value, ok := m[name]
	if !ok {
		names := slices.Sorted(maps.Keys(m))
		return value, Errorf(NotFound, "there is no %s %q among %q; it must be declared before the game starts.%s",
			what, name, names, DidYouMean(name, names))
	}
	return value, nil
}

var notInMetaKey = regexp.MustCompile(`[^A-Za-z0-9_]`)

// CatalogMeta returns the meta of the game server's catalog entry, within Consul's
// rules. It takes, in this order and for as long as there is room:
//
//	claim, draining   "none", "reserved" or "allocated"; "true" or "false"
//	the template's    as they are
//	condition_NAME    "true" or "false"
//	label_KEY         its value, with "sdk_" in place of either SDK's prefix
//
// In a name, whatever is not a letter or a digit becomes "_", so that a filter
// can spell it. A key that is then too long, or taken, is left out.
func (g *GameServer) CatalogMeta(template map[string]string) map[string]string {
	meta := map[string]string{"claim": "none", "draining": strconv.FormatBool(g.Drain != nil)}
	if g.Claim != nil {
		meta["claim"] = string(g.Claim.State)
	}
	add := func(key, value string) {
		if _, taken := meta[key]; !taken && len(key) <= MaxMetaKeyBytes && len(meta) < MaxMetaPairs {
			meta[key] = value
		}
	}
	for _, key := range slices.Sorted(maps.Keys(template)) {
		add(key, template[key])
	}
	for _, c := range g.Conditions {
		add("condition_"+metaName(c.Name), strconv.FormatBool(c.True))
	}
	for _, key := range slices.Sorted(maps.Keys(g.Labels)) {
		add("label_"+metaName(key), g.Labels[key])
	}
	return meta
}

func metaName(name string) string {
	for _, prefix := range []string{CarrierKeyPrefix, AgonesKeyPrefix} {
		if rest, ok := strings.CutPrefix(name, prefix); ok {
			name = "sdk_" + rest
		}
	}
	return notInMetaKey.ReplaceAllString(name, "_")
}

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
