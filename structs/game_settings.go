package structs

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// SDK is the kind of game that a container is. Both SDKs are served to either
// kind; the choice sets what makes the game ready and healthy.
type SDK string

// The SDKs.
const (
	Carrier SDK = "carrier"
	Agones  SDK = "agones"
)

// SDKVariables tell a game the ports of its SDKs.
var SDKVariables = []string{"CARRIER_SDK_GRPC_PORT", "CARRIER_SDK_HTTP_PORT", "AGONES_SDK_GRPC_PORT", "AGONES_SDK_HTTP_PORT"}

// MaxGates bounds a template's readiness gates, and its deletable ones.
const MaxGates = 16

// Counter declares a counter, with the values that it starts from.
type Counter struct {
	Name     string `codec:"name"`
	Count    int64  `codec:"count,omitempty" json:",omitempty" setting:",zero"`
	Capacity int64  `codec:"capacity" setting:",zero"`
}

// List declares a list, with the values that it starts from.
type List struct {
	Name     string   `codec:"name"`
	Values   []string `codec:"values,omitempty" json:",omitempty"`
	Capacity int64    `codec:"capacity" setting:",zero"`
}

// GameHealth says how often a game must call Agones' Health.
//
// GameHealth says how often a game must call Agones' Health. What is left out is as in DefaultHeartbeat.
type GameHealth struct {
	Disabled     bool      `codec:"disabled,omitempty" json:",omitempty"`
	InitialDelay *Duration `codec:"initial_delay,omitempty" json:",omitempty"`
	Period       Duration  `codec:"period,omitempty" json:",omitempty"`
	// Failures is how many periods in a row may pass without a call.
	Failures int `codec:"failures,omitempty" json:",omitempty"`
}

// IsGame reports whether each container has a game server's record from its start.
// Any other gets an empty one with its first offer.
func (t *Template) IsGame() bool {
	return t.SDK != "" || len(t.GameLabels)+len(t.Counters)+len(t.Lists) > 0
}

// GameServer returns the record of a container that has yet to start.
func (t *Template) GameServer(c Identity, publicAddress string) *GameServer {
	g := &GameServer{Identity: c, PublicAddress: publicAddress, Ports: t.GamePorts(c.Lease), Game: Game{GameData: t.gameData()}}
	if h := t.Health; h != nil && !h.Disabled {
		g.Heartbeat = Heartbeat{InitialDelay: *h.InitialDelay, Period: h.Period, Failures: h.Failures}
	}
	return g
}

// GamePorts describes the ports of a lease. t may be nil, and their protocols are then unknown.
func (t *Template) GamePorts(lease Lease) (ports []GamePort) {
	for _, leased := range lease.Ports {
		port := GamePort{Name: leased.Name, Number: leased.Number, Last: leased.Last}
		if t != nil {
			declared, _ := t.findPort(nil, leased.Name) // one that is missing has no protocol
			port.Protocol = declared.Protocol
		}
		ports = append(ports, port)
	}
	return ports
}

func (t *Template) gameData() GameData {
	data := GameData{Labels: maps.Clone(t.GameLabels)}
	if len(t.Counters) > 0 {
		data.Counters = map[string]GameCounter{}
	}
	for _, c := range t.Counters {
		data.Counters[c.Name] = GameCounter{Count: c.Count, Capacity: c.Capacity}
	}
	for _, l := range t.Lists {
		data.DeclareList(l.Name)
		data.Lists[l.Name] = GameList{Values: l.Values, Capacity: l.Capacity}
	}
	return data
}

// GameGates names the readiness gates that the game opens through its SDK.
func (t *Template) GameGates() []string {
	if t.SDK == Agones {
		return append([]string{ConditionReady}, t.SDKGates...)
	}
	return t.SDKGates
}

func (t *Template) fillGameDefaults(kind Kind) {
	t.SDK = keyword(t.SDK, "")
	if kind == Fleet && len(t.SDKGates)+len(t.DeletableGates) > 0 {
		t.SDK = cmp.Or(t.SDK, Carrier)
	}
	if t.SDK == Agones {
		t.Health = cmp.Or(t.Health, &GameHealth{})
	}
	if h := t.Health; h != nil && !h.Disabled {
		h.InitialDelay = cmp.Or(h.InitialDelay, new(DefaultHeartbeat.InitialDelay))
		h.Period, h.Failures = cmp.Or(h.Period, DefaultHeartbeat.Period), cmp.Or(h.Failures, DefaultHeartbeat.Failures)
	}
}

// gameSetting names a setting in use that only a fleet of game servers can have, or returns "".
func (t *Template) gameSetting() string {
	switch {
	case t.SDK != "":
		return "sdk"
	case len(t.SDKGates) > 0:
		return "readiness_gates"
	case len(t.DeletableGates) > 0:
		return "deletable_gates"
	case len(t.GameLabels) > 0:
		return "game_labels"
	case len(t.Counters) > 0:
		return "counter"
	case len(t.Lists) > 0:
		return "list"
	case t.Health != nil:
		return "health"
	case t.ClaimTTL != 0:
		return "claim_ttl"
	case t.BackfillDraining:
		return "backfill_draining"
	}
	return ""
}

func (t *Template) validateGame(kind Kind) error {
	switch name := t.gameSetting(); {
	case kind != Fleet && name != "":
		return FieldPath{name}.Refuse("a job is not a game server, so it takes no %s; remove it, or make this a fleet", name)
	case t.SDK != "" && t.SDK != Carrier && t.SDK != Agones:
		return FieldPath{"sdk"}.Refuse(`%q is neither %q nor %q`, t.SDK, Carrier, Agones)
	}
	for _, name := range SDKVariables {
		if _, given := t.Env[name]; t.SDK != "" && (given || t.EnvKV[name] != "") {
			return FieldPath{"env"}.Refuse("%s is set by muster, to a port of this container's own; remove it", name)
		}
	}
	return cmp.Or(t.validateGates(), t.validateHealth(), t.validateGameData(), ValidateDuration(FieldPath{"claim_ttl"}, t.ClaimTTL, 0))
}

func (t *Template) validateGates() error {
	taken := Each(t.Checks, func(check Check) string { return check.Name })
	validate := func(at FieldPath, gates []string) error {
		if len(gates) > MaxGates {
			return at.Refuse("there are %d gates; the limit is %d", len(gates), MaxGates)
		}
		for _, gate := range gates {
			switch err := ValidateName("a gate's name", gate); {
			case err != nil:
				return at.Refuse("%v", err)
			case strings.HasPrefix(gate, ownConditionPrefix):
				return at.Refuse("%q starts with %s, which muster keeps for its own conditions; pick another name", gate, ownConditionPrefix)
			case slices.Contains(taken, gate):
				return at.Refuse("%q is already the name of a gate or a check; rename one", gate)
			}
			taken = append(taken, gate)
		}
		return nil
	}
	return cmp.Or(validate(FieldPath{"readiness_gates"}, t.SDKGates), validate(FieldPath{"deletable_gates"}, t.DeletableGates))
}

// maxHealthFailures keeps a heartbeat's timeout far from where it would overflow.
const maxHealthFailures = 100

func (t *Template) validateHealth() error {
	switch h := t.Health; {
	case h == nil:
		return nil
	case t.SDK == "":
		return FieldPath{"health"}.Refuse(`heartbeats come through an SDK; add sdk = "agones", or use a check`)
	case h.Disabled && *h != GameHealth{Disabled: true}:
		return FieldPath{"health", "disabled"}.Refuse("the other settings would do nothing; remove them, or this one")
	case h.Disabled:
		return nil
	case h.Failures < 1 || h.Failures > maxHealthFailures:
		return FieldPath{"health", "failures"}.Refuse("%d is outside 1 to %d", h.Failures, maxHealthFailures)
	default:
		return cmp.Or(
			ValidateDuration(FieldPath{"health", "initial_delay"}, *h.InitialDelay, 0),
			ValidateDuration(FieldPath{"health", "period"}, h.Period, MinCheckInterval),
		)
	}
}

// validateGameData tries each declaration alone first, so that a refusal can point at it.
func (t *Template) validateGameData() (err error) {
	try := func(at FieldPath, part Template) {
		if invalid := part.gameData().Validate(); err == nil && invalid != nil {
			err = at.Refuse("%v", invalid)
		}
	}
	try(FieldPath{"game_labels"}, Template{GameLabels: t.GameLabels})
	for _, c := range t.Counters {
		try(FieldPath{"counter", c.Name}, Template{Counters: []Counter{c}})
	}
	for _, l := range t.Lists {
		try(FieldPath{"list", l.Name}, Template{Lists: []List{l}})
	}
	try(FieldPath{"counter"}, Template{Counters: t.Counters})
	try(FieldPath{"list"}, *t)
	if data := t.gameData(); err == nil && len(data.Counters) < len(t.Counters) {
		return FieldPath{"counter"}.Refuse("two counters have one name; rename one")
	} else if err == nil && len(data.Lists) < len(t.Lists) {
		return FieldPath{"list"}.Refuse("two lists have one name; rename one")
	}
	return err
}
