package structs

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// Strategy is how a fleet replaces its outdated containers.
type Strategy string

// The strategies.
const (
	// Rolling replaces a few at a time.
	Rolling Strategy = "rolling"
	// Canary replaces a few, and rolls on once a person promotes them.
	Canary Strategy = "canary"
	// Recreate starts none until all the old ones have ended.
	Recreate Strategy = "recreate"
	// InPlace gives each new container the node, ports and index of one that has ended.
	InPlace Strategy = "in_place"
)

var strategies = []string{string(Rolling), string(Canary), string(Recreate), string(InPlace)}

// Defaults of an update.
const (
	DefaultPace      Amount = "25%"
	DefaultMinUptime        = Second
	DefaultDeadline         = 10 * Minute
)

// Update holds the settings of a fleet's rollouts. Changing them restarts nothing.
type Update struct {
	Strategy Strategy `codec:"strategy,omitempty" json:",omitempty"`
	// Surge is how many may run beyond the count, and Unavailable how many of the count may be unready.
	Surge       Amount `codec:"surge,omitempty" json:",omitempty"`
	Unavailable Amount `codec:"unavailable,omitempty" json:",omitempty"`
	// Canaries, if set, is how many are replaced before Promote.
	Canaries Amount `codec:"canaries,omitempty" json:",omitempty"`
	// MinUptime is how long a new container must have run before its readiness counts.
	MinUptime *Duration `codec:"min_uptime,omitempty" json:",omitempty"`
	// Deadline is how long a rollout may wait for a new container before it is rolled back. Zero is for ever.
	Deadline *Duration `codec:"deadline,omitempty" json:",omitempty"`
	// Probation is how long after its rollout a revision that keeps failing is rolled back. Nil is ten minutes, and zero never.
	Probation *Duration `codec:"probation,omitempty" json:",omitempty" since:"2"`
}

// Pace returns Surge and Unavailable for a count. If there is a count, one of them is above zero.
func (u *Update) Pace(count int) (surge, unavailable int) {
	if u.Strategy == Recreate {
		return 0, count
	}
	if surge = min(u.Surge.Ceil(count), count); surge == 0 {
		return 0, u.Unavailable.Ceil(count)
	}
	return surge, u.Unavailable.Floor(count)
}

func (u *Update) fillDefaults(everyNode bool) {
	if u.Strategy == "" && u.Canaries != "" {
		u.Strategy = Canary
	}
	u.Strategy = keyword(u.Strategy, Rolling)
	u.MinUptime, u.Deadline = cmp.Or(u.MinUptime, new(DefaultMinUptime)), cmp.Or(u.Deadline, new(DefaultDeadline))
	if u.Strategy == Canary {
		u.Canaries = cmp.Or(u.Canaries, "1")
	}
	if u.Strategy != Recreate {
		u.Unavailable = cmp.Or(u.Unavailable, DefaultPace)
	}
	if u.Strategy != Recreate && u.Strategy != InPlace && !everyNode {
		u.Surge = cmp.Or(u.Surge, DefaultPace)
	}
}

func (u *Update) normalize(kind Kind, everyNode bool) error {
	if kind != Fleet {
		if *u != (Update{}) {
			return FieldPath{"update"}.Refuse("only a fleet is rolled out; remove the block, or make this a fleet")
		}
		return nil
	}
	u.fillDefaults(everyNode)
	at := func(name string) FieldPath { return FieldPath{"update", name} }
	if err := cmp.Or(
		u.Surge.validate(at("surge")), u.Unavailable.validate(at("unavailable")), u.Canaries.validate(at("canaries")),
		ValidateDuration(at("min_uptime"), *u.MinUptime, 0), ValidateDuration(at("deadline"), *u.Deadline, 0),
		ValidateDuration(at("probation"), u.ProbationTime(), 0),
	); err != nil {
		return err
	}
	switch name := string(u.Strategy); {
	case !slices.Contains(strategies, name):
		return at("strategy").Refuse("%q is not among %q.%s", name, strategies, DidYouMean(name, strategies))
	case u.Strategy == Recreate && u.Surge+u.Unavailable+u.Canaries != "":
		return at("strategy").Refuse("recreate replaces all containers at once, so remove surge, unavailable and canaries")
	case u.Strategy == Rolling && u.Canaries != "":
		return at("canaries").Refuse(`a rolling update waits for nobody; set strategy = "canary", or remove canaries`)
	case u.Canaries != "" && u.Canaries.isZero():
		return at("canaries").Refuse("there must be at least one")
	case !u.Surge.isZero() && u.Strategy == InPlace:
		return at("surge").Refuse("in_place starts each container where another has ended, so remove surge")
	case !u.Surge.isZero() && everyNode:
		return at("surge").Refuse("with every_node there is no node for a spare container, so remove surge")
	case u.Strategy != Recreate && u.Surge.isZero() && u.Unavailable.isZero():
		return at("unavailable").Refuse("with no surge, and none unavailable, nothing could be replaced; raise one of them")
	case *u.Deadline != 0 && *u.Deadline <= *u.MinUptime:
		return at("deadline").Refuse(`%s is over before a min_uptime of %s; raise it, or set "0s" for none`, *u.Deadline, *u.MinUptime)
	}
	return nil
}

// Amount is a number of containers, such as "2", or a share of some count, such as "25%". Empty is unset.
type Amount string

// UnmarshalJSON also takes a bare number.
func (a *Amount) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Amount(data)
	return nil
}

func (a Amount) percent() (p Percent, isShare bool) {
	p, err := ParsePercent(string(a))
	return p, err == nil
}

// Floor returns the amount out of count, rounded down.
func (a Amount) Floor(count int) int {
	if p, isShare := a.percent(); isShare {
		return int(p.of(int64(count)))
	}
	n, _ := strconv.Atoi(string(a)) // unset is 0
	return n
}

// Ceil returns the amount out of count, rounded up.
func (a Amount) Ceil(count int) int {
	if p, isShare := a.percent(); isShare {
		return count - int((Whole - p).of(int64(count)))
	}
	return a.Floor(count)
}

func (a Amount) isZero() bool { return a.Ceil(1) == 0 }

func (a Amount) validate(at FieldPath) error {
	n, err := strconv.Atoi(string(a))
	switch {
	case a == "":
		return nil
	case err == nil:
		return ValidateRange(at, n, 0, MaxCount)
	case !strings.Contains(string(a), "%"):
		return at.Refuse(`%q is neither a whole number nor a percentage, such as "25%%"`, a)
	}
	if _, err := ParsePercent(string(a)); err != nil {
		return at.Refuse("%v", err)
	}
	return nil
}
